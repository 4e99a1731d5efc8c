//! The model of PostgreSQL's memory figure, against recordings and against figures worked out from its source.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vacsim_tidstore::accounting::Layout::{Array, Local17, Local18, Shared};
use vacsim_tidstore::accounting::{Accountant, Layout};

const MIB: u64 = 1 << 20;

/// The bytes and the pages of each round, for pages whose first `dead` items are dead.
fn rounds(layout: Layout, limit_bytes: u64, pages: u32, dead: u16) -> Vec<(u64, u32)> {
    let mut accountant = Accountant::new(layout, limit_bytes);
    let (mut block, mut rounds) = (0, Vec::new());
    while block < pages {
        let added = accountant.add_run(block, pages - block, dead, dead);
        block += added;
        assert!(block == pages || accountant.is_full());
        assert_eq!(accountant.items(), u64::from(added) * u64::from(dead));
        rounds.push((accountant.usage_bytes(), added));
        accountant.reset();
    }
    rounds
}

#[test]
fn recorded_vacuums_report_the_same_bytes_and_index_scans() {
    // The last round's `dead_tuple_bytes` on real servers. The names are those of vacsim's recorded cases.
    for (case, layout, limit_bytes, pages, dead, index_scans, bytes) in [
        ("spread-10-1idx", Local18, 64 * MIB, 17_242, 6, 1, 851_968),
        ("no-checksums-pg18", Local18, 64 * MIB, 8_621, 6, 1, 458_752),
        ("cold-spread-pg17", Local17, 64 * MIB, 8_621, 6, 1, 459_776),
        ("manual-parallel-3", Shared, 64 * MIB, 7_693, 6, 1, 1_048_576),
        ("10m-spread-50-1idx", Local18, 64 * MIB, 172_414, 29, 1, 5_701_632),
        ("100m-update-all-pg17", Local17, 64 * MIB, 442_478, 226, 1, 24_708_096),
    ] {
        let rounds = rounds(layout, limit_bytes, pages, dead);
        assert_eq!((rounds.len(), rounds[rounds.len() - 1].0), (index_scans, bytes), "{case}");
    }
}

#[test]
fn a_recorded_vacuum_with_128_kb_makes_203_index_scans() {
    let rounds = rounds(Local18, 128 << 10, 17_242, 6);
    assert_eq!((rounds.len(), rounds[0].0), (203, 204_800));
}

#[test]
fn one_round_takes_whole_blocks() {
    for (pages, dead, bytes) in [
        (1, 226, [17_408, 16_384, MIB]),
        (44_248, 3, [467_968, 466_944, MIB]),
        (16_394, 10, [852_992, 851_968, MIB]),
        (44_248, 226, [2_556_928, 2_555_904, 4 * MIB]),
        (442_478, 226, [24_708_096, 24_707_072, 23_068_672]),
    ] {
        for (layout, bytes) in [Local17, Local18, Shared].into_iter().zip(bytes) {
            assert_eq!(rounds(layout, 64 * MIB, pages, dead), [(bytes, pages)], "{layout:?}");
        }
    }
}

#[test]
fn scattered_pages_stay_in_small_nodes() {
    for (layout, bytes) in [(Local17, 394_240), (Local18, 393_216), (Shared, MIB)] {
        let mut accountant = Accountant::new(layout, 64 * MIB);
        (0..1_000_000).step_by(100).for_each(|block| accountant.add_page(block, 2, 200));
        assert_eq!(accountant.usage_bytes(), bytes, "{layout:?}");
    }
}

#[test]
fn a_round_ends_with_the_page_that_crosses_the_limit() {
    for (layout, limit_bytes, pages, full, times, last) in [
        (Local17, MIB, 44_248, (1_049_600, 16_362), 2, (721_920, 11_524)),
        (Local18, MIB, 44_248, (1_114_112, 18_002), 2, (589_824, 8_244)),
        (Shared, MIB, 44_248, (1_310_720, 9_829), 4, (786_432, 4_932)),
        (Local17, 16 * MIB, 442_478, (17_630_208, 340_756), 1, (5_178_368, 101_722)),
        (Local18, 16 * MIB, 442_478, (17_629_184, 340_759), 1, (5_177_344, 101_719)),
        (Shared, 16 * MIB, 442_478, (18_874_368, 316_135), 1, (8_388_608, 126_343)),
    ] {
        assert_eq!(rounds(layout, limit_bytes, pages, 226), [vec![full; times], vec![last]].concat(), "{layout:?}");
    }
    assert_eq!(rounds(Local18, 64 * MIB, 2_000_000, 226)[0], (70_189_056, 1_363_116));
}

#[test]
fn the_array_is_capped_by_the_limit_the_table_and_one_gigabyte() {
    let capacity = |table_pages, limit| (Accountant::new(Array { table_pages }, limit).usage_bytes() - 8) / 6;
    assert_eq!(capacity(u64::MAX, MIB), 174_761);
    assert_eq!(capacity(u64::MAX, 4096 * MIB), 178_956_969);
    assert_eq!(capacity(10, MIB), 2910);
    assert_eq!(capacity(0, MIB), 291);
    let pages: Vec<_> = rounds(Array { table_pages: 884_956 }, 64 * MIB, 442_478, 226).iter().map(|r| r.1).collect();
    assert_eq!(pages, [vec![49_490; 8], vec![46_558]].concat());
}

#[test]
fn an_empty_store_is_never_full() {
    for layout in [Array { table_pages: 0 }, Local17, Local18, Shared] {
        let mut accountant = Accountant::new(layout, 0);
        assert_eq!(accountant.add_run(0, 1000, 0, 0), 1000);
        assert!(!accountant.is_full(), "{layout:?}");
    }
}

#[test]
fn bypass_ends_at_32_megabytes() {
    let mut array = Accountant::new(Array { table_pages: 1 << 30 }, 1024 * MIB);
    array.add_run(0, 5_592_403, 1, 1);
    assert!(array.allows_bypass());
    array.add_page(6_000_000, 1, 1);
    assert!(!array.allows_bypass());

    let mut tree = Accountant::new(Local18, 1024 * MIB);
    tree.add_run(0, 442_478, 226, 226);
    assert!(tree.allows_bypass());
    tree.add_run(442_478, 442_478, 226, 226);
    assert!(!tree.allows_bypass());
}

#[test]
fn a_run_may_end_at_the_highest_block() {
    assert_eq!(Accountant::new(Local18, MIB).add_run(u32::MAX - 999, 1000, 5, 5), 1000);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_run_equals_its_pages_one_by_one(
        layout in prop::sample::select(vec![Array { table_pages: 1 << 20 }, Local17, Local18, Shared]),
        limit_kib in 64u64..2048,
        runs in prop::collection::vec((0u32..28, 0u32..3000, 1u16..8, 8u16..292), 1..16),
    ) {
        let mut by_run = Accountant::new(layout, limit_kib << 10);
        let mut by_page = by_run.clone();
        let mut block = 0;
        for (gap_bits, pages, dead, highest) in runs {
            block += (1 << gap_bits) - 1;
            let added = by_run.add_run(block, pages, dead, highest);
            for page in 0..added {
                prop_assert!(!by_page.is_full());
                by_page.add_page(block + page, dead, highest);
            }
            block += added;
            prop_assert_eq!((by_run.usage_bytes(), by_run.items()), (by_page.usage_bytes(), by_page.items()));
            prop_assert!(added == pages || by_page.is_full());
            if by_run.is_full() {
                by_run.reset();
                by_page.reset();
            }
        }
    }
}
