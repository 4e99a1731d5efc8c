//! `vacsim validate`, and through it the arguments that every command with a scenario shares.

use crate::support::{SMALL, Sandbox, fixture, vacsim};

#[test]
fn a_recorded_case_is_valid() {
    assert!(vacsim(&["validate", &fixture("scale/fleet-month.toml")]).done().contains("Tables: 200"));
}

#[test]
fn an_error_points_at_the_line() {
    let sandbox = Sandbox::new().with("s.toml", SMALL.replace("table = \"orders\"", "table = \"order\""));
    let expected = "error: s.toml:12:9: unknown table \"order\"; did you mean \"orders\"?
   12 | table = \"order\"
      |         ^^^^^^^
";
    assert_eq!(sandbox.vacsim(&["validate", "s.toml"]).refused(), expected);
}

#[test]
fn an_input_is_never_overwritten() {
    let sandbox = Sandbox::new().with("s.toml", SMALL);
    assert!(sandbox.vacsim(&["validate", "s.toml", "-o", "./s.toml"]).refused().contains("it is an input"));
    assert_eq!(sandbox.read("s.toml"), SMALL);
}
