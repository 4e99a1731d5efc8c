//! Writes the store of a made-up year of 500 busy tables into a folder, to measure its size and how fast it is read.
//!
//! Samples that thinning is sure to drop are mostly not taken: each stretch gets at least as many as it will keep.

#[path = "../tests/watch/made_up.rs"]
mod made_up;

use std::f64::consts::TAU;
use std::path::PathBuf;

use made_up::{DAY, HOUR, Rates, Server};
use rand::{Rng, SeedableRng};
use vacsim_live::capture::Depth;

fn main() {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("name a new folder"));
    let (mut server, mut random) = (Server::new(&folder, 500), rand_pcg::Pcg64::seed_from_u64(1));
    while server.now_s < 365.0 * DAY {
        let step_s = match (365.0 * DAY - server.now_s) / DAY {
            ..=1.25 => 60.0,
            ..=16.0 => 600.0,
            ..=65.0 => HOUR,
            _ => 6.0 * HOUR,
        };
        server.pass(step_s, |table, now_s| {
            let day = 1.0 - 0.6 * (TAU * (now_s + step_s / 2.0) / DAY).cos();
            let updates = 300.0 / (1.0 + table as f64) * day * random.random_range(0.8..1.2);
            Rates { inserts: updates / 20.0, updates, hot_share: random.random_range(0.6..0.7) }
        });
        server.sample(match server.now_s {
            now_s if now_s % (6.0 * HOUR) == 0.0 => Depth::Everything,
            now_s if now_s % 300.0 == 0.0 => Depth::Sizes,
            _ => Depth::Counters,
        });
    }
    server.store.flush().expect("the store is written");
}
