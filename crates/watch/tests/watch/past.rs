//! The past that is drawn beside a forecast.

use vacsim_live::capture::Depth;

use crate::made_up::{Rates, Server};

#[test]
fn a_new_index_adds_to_the_size_only_from_when_it_was_seen() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::new(folder.path(), 1);
    for minute in 1..=20 {
        server.pass(60.0, |_, _| Rates { updates: 10.0, ..Rates::default() });
        server.tables[0].indexes += u32::from(minute == 10);
        server.sample(if minute % 10 == 0 { Depth::Everything } else { Depth::Sizes });
    }
    let past = vacsim_watch::past(&server.store, &server.store.servers().unwrap()[0], 400).unwrap();
    let mut pages: Vec<f64> = past.tables[0].pages.iter().flatten().copied().collect();
    pages.dedup();
    assert_eq!(pages, [20_000.0 + 4000.0 + 2222.0, 20_000.0 + 4000.0 + 2222.0 + 1538.0]);
}
