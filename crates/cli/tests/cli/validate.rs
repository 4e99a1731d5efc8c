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

#[test]
fn every_example_is_built_in() {
    for example in std::fs::read_dir(fixture("../examples/scenarios")).unwrap() {
        let path = example.unwrap().path();
        let demo = format!("demo:{}", path.file_stem().unwrap().display());
        let read = |name| vacsim(&["validate", name, "--format", "json"]).json();
        assert_eq!(read(&demo), read(path.to_str().unwrap()));
    }
    assert!(vacsim(&["validate", "demo:wraparund"]).refused().contains("did you mean \"wraparound\"?"));
}
