//! Building a table from a few figures.

use vacsim_relation::{Churn, ColumnDef, Contents};

use crate::support::{Server, among, btree, id, int8, table, text};

#[test]
fn a_fresh_table_has_the_pages_that_postgresql_gives_it() {
    let server = Server::new(table(vec![id(), text(92)], vec![btree(&[0])]), 100_000);
    // As pgbench_accounts, whose rows and keys take as many bytes.
    assert_eq!(server.relation.heap.blocks(), 1640);
    assert_eq!(server.relation.indexes[0].real_pages(), 276.0);
    assert_eq!(server.relation.visible_shares(), (1.0, 1.0));
}

#[test]
fn a_used_table_shows_the_figures_that_it_was_built_from() {
    let given = Contents {
        dead: 4000.0,
        heap_pages: Some(1500.0),
        index_pages: vec![Some(250.0)],
        ..Contents::fresh(50_000.0)
    };
    for weight in [1.0, 10.0] {
        let server = Server::with(table(vec![id(), text(84)], vec![btree(&[0])]), &given, weight);
        let found = server.relation.contents(Churn::Spread);
        assert_eq!((found.rows, found.dead), (given.rows, given.dead));
        assert!((found.heap_pages.unwrap() - 1500.0).abs() <= weight, "{found:?}");
        assert_eq!(found.index_pages, [Some(250.0)]);
        server.verify();
    }
}

#[test]
fn a_miniature_deduplicates_as_much_as_the_real_index() {
    let pages = |weight: f64| {
        let definition = table(vec![id(), int8(among(20_000))], vec![btree(&[1])]);
        Server::with(definition, &Contents::fresh(200_000.0), weight).relation.indexes[0].real_pages()
    };
    assert!((pages(10.0) / pages(1.0) - 1.0).abs() < 0.05, "{} and {}", pages(10.0), pages(1.0));
}

#[test]
fn dead_tuples_of_hot_updates_are_pruned_off_the_count_and_others_stay() {
    let dead_after_updates = |hot_dead: f64| {
        let given = Contents { dead: 100.0, hot_dead, heap_pages: Some(104.0), ..Contents::fresh(6000.0) };
        let mut server = Server::with(table(vec![id(), text(92)], vec![btree(&[0])]), &given, 1.0);
        server.verify();
        assert_eq!(server.relation.dead_rows(), 100.0);
        (1..=6000).for_each(|id| assert!(server.transact(false, |relation, session| relation.fetch(id, session))));
        server.verify();
        server.relation.dead_rows()
    };
    // A pruned tuple that an index points at leaves a dead line pointer, and so does the root of a chain's last version.
    assert_eq!([0.0, 60.0].map(dead_after_updates), [100.0, 40.0]);
}

#[test]
fn a_packed_page_has_no_room_for_an_update() {
    let hot_share = |packed: f64, ids: std::ops::Range<u64>| {
        let given = Contents { heap_pages: Some(220.0), packed, churn: Churn::Newest, ..Contents::fresh(12_200.0) };
        let mut server = Server::with(table(vec![id(), text(92)], vec![btree(&[0])]), &given, 1.0);
        assert_eq!((server.relation.live_rows(), server.relation.heap.blocks()), (12_200.0, 220));
        ids.step_by(100).for_each(|id| server.update(id, &[1]));
        server.verify();
        server.hot_share()
    };
    assert_eq!([hot_share(0.0, 1..6000), hot_share(0.5, 1..6000), hot_share(0.5, 7000..12_000)], [1.0, 0.0, 1.0]);
}

#[test]
fn the_oldest_rows_of_a_clustered_table_lie_in_each_of_its_groups() {
    let touched_pages = |clustered_by| {
        let definition = table(vec![id(), int8(among(20)), text(84)], vec![btree(&[1, 0])]);
        let mut server = Server::with(definition, &Contents { clustered_by, ..Contents::fresh(12_200.0) }, 1.0);
        (1..=200).for_each(|id| server.delete(id));
        server.verify();
        ((1.0 - server.relation.visible_shares().0) * f64::from(server.relation.heap.blocks())).round()
    };
    assert_eq!(touched_pages(None), 4.0);
    assert!((20.0..30.0).contains(&touched_pages(Some(0))), "{}", touched_pages(Some(0)));
}

#[test]
fn a_heap_has_the_size_that_it_is_given_though_its_rows_seem_too_wide() {
    for heap_pages in [60.0, 195.0, 200.0] {
        let given = Contents { dead: 300.0, heap_pages: Some(heap_pages), ..Contents::fresh(12_200.0) };
        let server = Server::with(table(vec![id(), text(92)], vec![btree(&[0])]), &given, 1.0);
        server.verify();
        let relation = &server.relation;
        assert_eq!(
            (relation.heap.real_pages(), relation.live_rows(), relation.dead_rows()),
            (heap_pages, 12_200.0, 300.0)
        );
    }
}

#[test]
fn a_null_takes_no_room_in_toast() {
    let definition = table(vec![id(), ColumnDef { null_frac: 0.999, ..text(3000) }], vec![btree(&[0])]);
    let toast = Server::new(definition, 20_000).relation.toast.unwrap();
    assert_eq!(toast.live_rows(), 40.0);
    assert!((8..=10).contains(&toast.heap.blocks()), "{}", toast.heap.blocks());
}
