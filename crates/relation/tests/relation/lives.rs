//! Rows that pass through the stages of a life.

use vacsim_pg::SimTime;
use vacsim_relation::{Access, Condition, Contents, Definition, Draw, Due, IndexDef, Predicate, StageDef};

use crate::support::{Server, btree, id, int8, table, text};

fn delete(due: Due) -> StageDef {
    StageDef { set: None, due, since_last_batch: SimTime::ZERO, share: 1.0, random: false, access: Access::ById }
}

fn after(seconds: u64) -> Due {
    Due::After(SimTime::from_secs(seconds))
}

/// Jobs in two states, ten a second, with an index on those in the first.
fn jobs(stages: Vec<StageDef>) -> Definition {
    let waiting = Predicate { column: 1, condition: Condition::States { passing: 1, count: 2 } };
    let indexes = vec![btree(&[0]), IndexDef { predicate: Some(waiting), is_queue: true, ..btree(&[0]) }];
    let mut definition = table(vec![id(), int8(Draw::States { count: 2, loaded: 0.0 }), text(100)], indexes);
    (definition.life.stages, definition.life.past_inserts_per_s) = (stages, 10.0);
    definition
}

fn start(due: Due) -> StageDef {
    StageDef { set: Some(vec![1]), ..delete(due) }
}

fn live(server: &mut Server, stages: usize, seconds: u64, reads_queue: bool) {
    let gap_ms = 100 * server.relation.weight() as u64;
    for ms in (gap_ms..=seconds * 1000).step_by(gap_ms as usize) {
        server.insert();
        server.relation.age_rows(SimTime::from_millis(ms));
        for stage in 0..stages {
            server.transact(false, |relation, session| {
                if reads_queue {
                    relation.walk_queue(1, session);
                }
                relation.run_stage(stage, session)
            });
        }
    }
    server.verify();
}

#[test]
fn a_table_keeps_its_size_and_its_states_at_any_weight() {
    for weight in [1.0, 10.0] {
        let mut server = Server::with(jobs(vec![start(after(10)), delete(after(50))]), &Contents::fresh(500.0), weight);
        let waiting = |server: &Server| {
            let first = server.relation.next_live(0, Access::Index(1)).unwrap();
            (server.relation.ids().1 + 1 - first) as f64 * weight
        };
        assert_eq!(waiting(&server), 100.0);
        live(&mut server, 2, 300, true);
        assert_eq!([server.relation.live_rows(), waiting(&server)], [500.0, 100.0]);
        let writes = server.relation.statistics.writes;
        assert_eq!([writes.inserts, writes.updates, writes.deletes], [3000.0; 3]);
    }
}

#[test]
fn a_table_fills_up_to_what_it_keeps() {
    for random in [false, true] {
        let mut server = Server::new(jobs(vec![StageDef { random, ..delete(Due::Keep(800.0)) }]), 100);
        live(&mut server, 1, 200, false);
        assert_eq!([server.relation.live_rows(), server.relation.statistics.writes.deletes], [800.0, 1300.0]);
        assert_eq!(server.relation.ids().0 == 1301, !random);
    }
}

#[test]
fn rows_of_two_speeds_are_steady_from_the_start() {
    let stages = vec![StageDef { share: 0.75, ..delete(after(2)) }, delete(after(42))];
    let mut server = Server::new(jobs(stages), 120);
    live(&mut server, 2, 10, false);
    assert!((server.relation.live_rows() - 120.0).abs() <= 2.0, "{}", server.relation.live_rows());
}

#[test]
fn reading_a_partial_index_keeps_it_small() {
    let pages = |reads_queue: bool| {
        let mut server = Server::new(jobs(vec![start(after(1))]), 0);
        live(&mut server, 1, 2000, reads_queue);
        server.relation.indexes[1].real_pages()
    };
    assert!(pages(true) <= 3.0 && pages(false) > 50.0, "{} and {}", pages(true), pages(false));
}
