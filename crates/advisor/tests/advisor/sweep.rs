//! Grids of variants.

use vacsim_advisor::{Baseline, Grid, Metric, Progress, Runner, Sweep, sweep};

use crate::support::{case, quick};

fn swept(shard: Option<&str>, threads: usize, runner: Runner<'_>) -> Sweep {
    let axes = ["autovacuum_vacuum_scale_factor=0.05..0.2:x2", "load=0.5,1"];
    let mut grid = Grid::new(axes.map(|axis| axis.parse().unwrap()).into());
    grid.shard = shard.map(|shard| shard.parse().unwrap());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    pool.install(|| sweep(&Baseline::new(case("system/uniform-updates")), &grid, runner)).unwrap()
}

#[test]
fn threads_and_shards_change_nothing() {
    let runner = quick().with_seeds(2);
    let whole = swept(None, 1, runner);
    assert_eq!(swept(None, 3, runner), whole);
    let mut points: Vec<_> =
        ["1/4", "2/4", "3/4", "4/4"].iter().flat_map(|it| swept(Some(it), 2, runner).points).collect();
    points.sort_by_key(|point| point.point);
    assert_eq!(points, whole.points);
    assert_eq!(points[1].values, ["0.05", "1"]);
    let dead = [1, 3, 5].map(|at| points[at].figures[&Metric::DeadTuplesMean]);
    assert!(dead[0].max < dead[1].min && dead[1].max < dead[2].min, "{dead:?}");
}

#[test]
fn a_stopped_sweep_keeps_the_points_that_had_ended() {
    let part = swept(None, 1, quick().watched_by(&|now: Progress<'_>| now.done < 2.0));
    assert!(part.interrupted);
    assert_eq!(part.points, swept(None, 2, quick()).points[..2]);
}

#[test]
fn a_table_can_be_singled_out() {
    let mut grid = Grid::new(vec!["autovacuum_max_workers=1,2".parse().unwrap()]);
    grid.table = Some("jobs".to_owned());
    let points = sweep(&Baseline::new(case("system/worker-starvation")), &grid, quick()).unwrap().points;
    let dead = [0, 1].map(|at| points[at].figures[&Metric::DeadTuplesMean].mean);
    assert!(dead[1] < dead[0] / 5.0, "{dead:?}");
}
