//! `vacsim settings` and `--conf`.

use crate::support::{SMALL, Sandbox, fixture, vacsim};

#[test]
fn settings_are_shown_with_their_lines_or_in_base_units() {
    let conf = fixture("inputs/settings/postgresql-includes.conf");
    let text = vacsim(&["settings", &conf]).done();
    assert!(text.contains("384MB  10-base.conf:3"), "{text}");
    let json = vacsim(&["settings", &conf, "--format", "json"]).json();
    assert_eq!(json["settings"]["autovacuum_work_mem"], 393_216);
}

#[test]
fn conf_goes_into_the_scenario_and_set_overrides_it() {
    let utf16: Vec<u8> =
        "\u{feff}autovacuum_naptime: 2 min\r\nwork_mem: 8MB".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sandbox = Sandbox::new().with("s.toml", SMALL).with("list.txt", utf16);
    let args = ["validate", "s.toml", "--conf", "list.txt", "--set", "work_mem=1MB", "--format", "json"];
    assert_eq!(
        sandbox.vacsim(&args).json()["settings"],
        serde_json::json!({"autovacuum_naptime": "2min", "work_mem": "1MB"})
    );
}

#[test]
fn a_file_whose_only_value_is_bad_is_refused_at_its_line() {
    let sandbox = Sandbox::new().with("s.toml", SMALL).with("a.conf", "\nautovacuum_naptime = soon\n");
    assert!(
        sandbox
            .vacsim(&["validate", "s.toml", "--conf", "a.conf"])
            .refused()
            .contains("a.conf:2: left out: autovacuum_naptime")
    );
}

#[cfg(unix)]
#[test]
fn a_fraction_is_rounded_or_refused_as_by_a_real_server() {
    let server = crate::shop::Server::new(Default::default());
    let data = server.sql("SHOW data_directory");
    for (name, values) in [
        ("autovacuum_naptime", "500ms 500.4ms 501ms 1500ms 2500ms 2.5 0.51min 0.51h"),
        ("autovacuum_vacuum_cost_delay", "0.0015s 0.0025s 1.0004ms 0.3ms 2.5us 0.1"),
        ("autovacuum_vacuum_threshold", "2.5 3.5"),
        ("autovacuum_work_mem", "1.0004GB 1.5MB 2048.5"),
    ] {
        let (_, definition) = vacsim_pg::Setting::find(name, server.0.binaries().major()).unwrap();
        for value in values.split(' ') {
            let mut postgres = server.0.command("postgres");
            postgres.args(["-C", name, "-c", &format!("{name}={value}"), "-D", &data]);
            let real = String::from_utf8(postgres.output().unwrap().stdout).unwrap().trim().parse().ok();
            assert_eq!(definition.parse(&value.into()).ok(), real, "{name} = {value}");
        }
    }
}
