//! The throwaway server, on a real PostgreSQL.
#![cfg(unix)]

use std::net::{Ipv4Addr, TcpStream};

use vacsim_live::cluster::{Binaries, Cluster, ClusterOptions};

fn binaries() -> Binaries {
    Binaries::find(None, None).unwrap_or_else(|error| panic!("{error}; scripts/test does that for you"))
}

#[test]
fn a_cluster_serves_until_it_is_dropped() {
    let options = ClusterOptions::default().setting("cluster_name", "it's ours").checksums(true);
    let cluster = Cluster::start(binaries(), &options.loopback("host all all 127.0.0.1/32 reject")).unwrap();
    assert_eq!(cluster.psql("postgres", "SHOW cluster_name").unwrap(), "it's ours");
    assert_eq!(cluster.psql("postgres", "SHOW data_checksums").unwrap(), "on");
    let mut open = TcpStream::connect((Ipv4Addr::LOCALHOST, cluster.port())).unwrap();

    let directory = cluster.directory().to_owned();
    drop(cluster);
    assert!(!directory.exists());
    assert!(!std::io::Read::read(&mut open, &mut [0]).is_ok_and(|bytes| bytes > 0), "the server hung up");
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let error = Cluster::start(binaries(), &ClusterOptions::default().setting("shared_buffers", "lots")).unwrap_err();
    assert!(error.to_string().contains("shared_buffers"), "{error}");
}

#[test]
fn a_directory_without_a_server_is_named() {
    let empty = tempfile::tempdir().unwrap();
    let error = Binaries::find(Some(empty.path()), None).unwrap_err().to_string();
    assert!(error.contains("no program `postgres`") && error.contains("--pg-bin"), "{error}");
}
