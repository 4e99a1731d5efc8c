//! Bad input, servers that do not answer, passwords and a full disk.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use vacsim_live::cluster::ClusterOptions;

use super::{Watch, conninfo};
use crate::browser::Running;
use crate::shop::Server;

const PASSWORD: &str = "hunter2-of-the-test";

#[test]
fn a_bad_list_of_servers_is_refused_by_its_line_without_its_password() {
    for (list, message) in [
        ("# none\n\n", "servers.txt: it names no server"),
        ("\ndb1\n", "servers.txt, line 2: write a URL or key=value pairs"),
        ("host=/none dbname=a\nhost=/none dbname=b", "line 2: line 1 is called /none too"),
        (&format!("a host=/none password='{PASSWORD}"), "servers.txt, line 1: bad connection parameters"),
        (&format!("postgres://me:{PASSWORD}/x@/shop?host=/none"), "servers.txt, line 1: bad connection parameters"),
        (&format!("me:{PASSWORD}@db host=/none"), "servers.txt, line 1: a name has only"),
    ] {
        let watch = Watch::of(list);
        let error = watch.run(&["--once"]).refused();
        assert!(error.contains(message) && !error.contains(PASSWORD), "{error}");
        assert!(!watch.0.path("state").exists());
    }
}

#[test]
fn a_server_that_never_answers_holds_up_no_other_and_no_password_is_stored() {
    let options = ClusterOptions::default().setting("password_encryption", "scram-sha-256");
    let server = Server::new(options.loopback("host all all 127.0.0.1/32 scram-sha-256"));
    server.orders("orders", 100);
    server.sql(&format!("ALTER ROLE reader PASSWORD '{PASSWORD}'"));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, silent_port) = (server.0.port(), silent.local_addr().unwrap().port());
    let mute =
        |timeout_s| format!("mute: host=127.0.0.1 port={silent_port} password={PASSWORD} connect_timeout={timeout_s}");
    let list =
        |mute| format!("\u{feff}# Ours\r\n\r\n{mute}\r\n postgres://reader:{PASSWORD}@127.0.0.1:{port}/shop \r\n");
    let (watch, name) = (Watch::of(&list(mute(600))), format!("127.0.0.1:{port}"));
    let (daemon, _) = watch.start(&[]);
    watch.await_samples(&name, 5);
    drop(daemon);

    fs::write(watch.0.path("servers.txt"), list(mute(2))).unwrap();
    let ran = watch.run(&["--once"]);
    assert!(ran.status == Some(1) && ran.stderr.contains("mute: cannot connect"), "{ran:?}");
    assert!(watch.0.vacsim(&["import", "state", "--server", "mute"]).refused().contains("no sample of mute yet"));
    assert!(watch.0.vacsim(&["diagnose", "state", "--server", "mute"]).refused().contains("no sample of mute yet"));
    let unknown = watch.0.vacsim(&["diagnose", "state", "--server", "b"]).refused();
    assert!(unknown.contains(&format!("choose from {name}, mute")), "{unknown}");
    let metrics = watch.0.vacsim(&["diagnose", "state", "--format", "prometheus"]).done();
    assert!(metrics.contains("vacsim_up{server=\"mute\"} 0\n") && !metrics.contains("findings{server=\"mute\""));

    let file = rusqlite::Connection::open(watch.0.path("state/watch.sqlite")).unwrap();
    let mut samples = file.prepare("SELECT lines FROM sample").unwrap();
    let samples = samples.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap().map(Result::unwrap);
    let files = fs::read_dir(watch.0.path("state")).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    for bytes in samples.chain(files) {
        let text = std::io::read_to_string(vacsim_ingest::input::text(&bytes[..]).unwrap()).unwrap();
        assert!(!text.contains(PASSWORD));
    }
}

#[test]
fn a_full_disk_loses_no_stored_sample() {
    let server = Server::new(ClusterOptions::default());
    server.orders("orders", 100);
    let watch = Watch::of(&format!("a {}", conninfo(&server)));
    watch.once();
    // A limit on the size of files makes a write fail part-way, as a full disk does.
    let script = "trap '' XFSZ; ulimit -f 200; exec \"$0\" watch --state state --servers servers.txt --every 100ms";
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_vacsim")]).current_dir(watch.0.path(""));
    let mut daemon = Running(command.stderr(Stdio::piped()).spawn().unwrap());
    let note = BufReader::new(daemon.0.stderr.take().unwrap()).lines().nth(1).unwrap().unwrap();
    assert!(note.contains("a: cannot store its sample in state") && daemon.0.try_wait().unwrap().is_none(), "{note}");
    drop(daemon);
    let stored = watch.samples("a");
    assert!(stored.len() > 1);
    watch.once();
    assert_eq!(watch.samples("a").split_last().unwrap().1, stored);
}
