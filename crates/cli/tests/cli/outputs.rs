//! No command loses a file, and one that writes a scenario back keeps what people wrote in it.

use crate::support::{SMALL, Sandbox, fixture};

#[test]
fn a_file_that_the_settings_include_is_an_input() {
    let included = "autovacuum_naptime = 10s\n";
    let sandbox =
        Sandbox::new().with("s.toml", SMALL).with("pg.conf", "include 'site.conf'\n").with("site.conf", included);
    for command in [["run", "--html"], ["tune", "--sql"], ["validate", "-o"]] {
        let refusal = sandbox.vacsim(&[command[0], "s.toml", "--conf", "pg.conf", command[1], "./site.conf"]).refused();
        assert!(refusal.contains("it is an input"), "{refusal}");
    }
    assert_eq!(sandbox.read("site.conf"), included);
}

#[test]
fn two_spellings_of_one_path_are_one_output() {
    let sandbox = Sandbox::new().with("s.toml", SMALL);
    std::fs::create_dir(sandbox.path("d")).unwrap();
    let absolute = sandbox.path("b.sql").display().to_string();
    let mut spellings = vec!["./b.sql", "d/../b.sql", &absolute];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("b.sql", sandbox.path("link")).unwrap();
        spellings.push("link");
    }
    for other in spellings {
        for flag in ["--undo", "--html"] {
            assert!(
                sandbox.vacsim(&["tune", "s.toml", "--sql", "b.sql", flag, other]).refused().contains("two outputs")
            );
        }
    }
    assert!(sandbox.vacsim(&["run", "s.toml", "--svg", "d", "--html", "./d/x.svg"]).refused().contains("in the way"));
    sandbox.vacsim(&["run", "s.toml", "--svg", "new", "--html", "./new/page.html"]).done();
    assert!(!sandbox.path("b.sql").exists());
}

#[test]
fn a_tuned_scenario_keeps_its_comments_and_layout() {
    let original = r#"# Ours.
format = 1
duration = "1h"

[[table]]  # the busy one
name = "t"
rows = 10_000   # counted on Monday
columns = [{ name = "id", type = "int8", values = "serial" }, { name = "n", type = "int4", values = "random" }]
indexes = [{ columns = ["id"], unique = true }, { columns = ["n"] }]
options = { autovacuum_vacuum_scale_factor = 0.5 }  # why?

# Logins.
[[workload]]
rate = 2
transaction = [{ do = "update", table = "t", set = ["n"] }]
"#;
    let sandbox = Sandbox::new().with("s.toml", original);
    sandbox.vacsim(&["tune", "s.toml", "--max-dead", "500", "--set", "work_mem=8MB", "-o", "tuned.toml"]).done();
    let tuned = sandbox.read("tuned.toml");
    let lost: Vec<_> = original.lines().filter(|line| !tuned.lines().any(|kept| kept == *line)).collect();
    assert_eq!(lost, ["options = { autovacuum_vacuum_scale_factor = 0.5 }  # why?"], "{tuned}");
    assert!(tuned.contains("}  # why?") && tuned.contains("[settings]\nwork_mem = \"8MB\""), "{tuned}");
}

#[test]
fn a_scenario_is_replaced_only_by_force_and_that_is_checked_first() {
    let (edited, export) = ("# An hour of edits.\n", fixture("capture/export.jsonl"));
    let sandbox = Sandbox::new().with("s.toml", SMALL).with("edited.toml", edited);
    let nowhere = sandbox.path("").display().to_string();
    for command in [
        &["capture", "-h", &nowhere][..],
        &["import", &export],
        &["import", &fixture("inputs/diagnose/snapshot-held.txt")],
        &["init", "--rows", "1k"],
        &["validate", "s.toml"],
        &["tune", "s.toml"],
        &["calibrate", "s.toml", &fixture("system/orders/server.log")],
    ] {
        let refusal = sandbox.vacsim(&[command, &["-o", "edited.toml"]].concat()).refused();
        assert!(refusal.contains("add --force"), "{refusal}");
    }
    assert_eq!(sandbox.read("edited.toml"), edited);
    sandbox.vacsim(&["import", &export, "-o", "edited.toml", "--force"]).done();
    assert!(sandbox.read("edited.toml").contains("[[table]]"));
}
