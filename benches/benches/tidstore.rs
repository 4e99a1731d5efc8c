//! Building, looking up and walking each set of TIDs: `cargo bench -p vacsim-benches --bench tidstore -- FILTER`.

use std::cell::LazyCell;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput};
use vacsim_benches::tidstore::{Kind, Order, SHAPES, Shape, count_batched, count_singly};

/// Enough shuffled probes to touch most cache lines of the largest tree.
const PROBES: usize = 1_000_000;

fn bench(criterion: &mut Criterion, shape: Shape, kind: Kind) {
    let mut group = criterion.benchmark_group(format!("{}/{}", shape.name, kind.name()));
    group.sampling_mode(SamplingMode::Flat);
    // Lazy, so that a filtered run builds only what it measures.
    let set = LazyCell::new(|| {
        let set = kind.build(shape);
        println!("{}/{}: {} bytes", shape.name, kind.name(), set.bytes());
        set
    });

    group.throughput(Throughput::Elements(shape.tids()));
    group.bench_function("build", |bencher| bencher.iter(|| kind.build(shape)));
    group.bench_function("iterate", |bencher| {
        let set = &**set;
        bencher.iter(|| set.walk());
    });

    group.throughput(Throughput::Elements(PROBES as u64));
    for order in Order::ALL {
        let probes = LazyCell::new(|| shape.probes(order, PROBES));
        for (name, batched) in [("single", false), ("batched", true)] {
            let count = if batched { count_batched } else { count_singly };
            group.bench_function(format!("{}/{name}", order.name()), |bencher| {
                let (set, probes) = (&**set, &*probes);
                bencher.iter(|| count(set, probes));
            });
        }
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for shape in SHAPES {
        for kind in Kind::ALL {
            bench(&mut criterion, shape, kind);
        }
    }
    criterion.final_summary();
}
