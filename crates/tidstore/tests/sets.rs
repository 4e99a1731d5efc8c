//! Both sets, held against a `BTreeSet`.

use std::collections::BTreeSet;

use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use vacsim_tidstore::accounting::{Accountant, Layout};
use vacsim_tidstore::{SortedArray, Tid, TidSet, TidStore};

type Pages = Vec<(u32, Vec<u16>)>;

/// Blocks that crowd one node of each level, both ends of the range, and anywhere.
fn block() -> impl Strategy<Value = u32> {
    prop_oneof![
        (0u32..4, any::<u8>()).prop_map(|(level, key)| u32::from(key) << (8 * level)),
        0u32..8,
        0u32..700,
        u32::MAX - 300..=u32::MAX,
        Just(u32::MAX),
        any::<u32>(),
    ]
}

/// Offsets on either side of each change of form, and the highest that the type allows.
fn offsets() -> impl Strategy<Value = Vec<u16>> {
    let edges = prop::sample::select(vec![0, 1, 62, 63, 64, 127, 128, 291, 2048, u16::MAX - 1, u16::MAX]);
    let run = (prop_oneof![0u16..292, 65_300u16..], 0u16..292)
        .prop_map(|(first, more)| (first..=first.saturating_add(more)).collect());
    prop_oneof![btree_set(0u16..66, 0..8), btree_set(1u16..292, 0..20), btree_set(edges, 0..6), run]
        .prop_map(Vec::from_iter)
}

fn tids_of(pages: &Pages) -> impl Iterator<Item = Tid> {
    pages.iter().flat_map(|(block, offsets)| offsets.iter().map(|&offset| Tid::new(*block, offset)))
}

/// Every member, and the TIDs that differ from one in a way that a radix tree or a bitmap could miss.
fn probes_around(model: &BTreeSet<Tid>) -> Vec<Tid> {
    let mut probes = vec![Tid::new(0, 0), Tid::new(u32::MAX, u16::MAX)];
    for &Tid { block, offset } in model {
        probes.extend([0, 1, 64, 1 << 15].map(|flip| Tid::new(block, offset ^ flip)));
        probes.extend([0, 63].map(|offset| Tid::new(block, offset)));
        probes.extend([1, 1 << 8, 1 << 16, 1 << 24].map(|flip| Tid::new(block ^ flip, offset)));
    }
    probes
}

fn assert_same(set: &dyn TidSet, model: &BTreeSet<Tid>) {
    assert_eq!((set.len(), set.is_empty()), (model.len() as u64, model.is_empty()));
    assert_eq!(set.block_range(), model.first().zip(model.last()).map(|(first, last)| (first.block, last.block)));

    let mut probes = probes_around(model);
    // A batch takes one path for neighbouring TIDs and another for scattered ones.
    let orders: [fn(&Tid) -> u32; 2] = [|tid| tid.block, |tid| (tid.block ^ u32::from(tid.offset)).reverse_bits()];
    for order in orders {
        probes.sort_by_key(order);
        let expected: Vec<_> = probes.iter().map(|tid| model.contains(tid)).collect();
        let mut found: Vec<_> = expected.iter().map(|expected| !expected).collect();
        set.contains_batch(&probes, &mut found);
        assert_eq!(found, expected);
        assert!(probes.iter().map(|&tid| set.contains(tid)).eq(expected));
    }

    let mut offsets = vec![1];
    for from_block in probes.iter().map(|tid| tid.block).collect::<BTreeSet<_>>() {
        let later = model.range(Tid::new(from_block, 0)..);
        let block = later.clone().next().map(|tid| tid.block);
        assert_eq!(set.next_page(from_block, &mut offsets), block);
        assert!(later.take_while(|tid| Some(tid.block) == block).map(|tid| &tid.offset).eq(&offsets));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn pages_in_any_order_make_the_same_set_before_and_after_a_clear(
        rounds in vec(vec((block(), offsets()), 0..150), 1..3),
    ) {
        let (mut store, mut array) = (TidStore::new(), SortedArray::new());
        for pages in rounds {
            let model: BTreeSet<_> = tids_of(&pages).collect();
            for set in [&mut store as &mut dyn TidSet, &mut array] {
                set.clear();
                assert_same(set, &BTreeSet::new());
                pages.iter().for_each(|(block, offsets)| set.insert_page(*block, offsets));
                assert_same(set, &model);
            }
            prop_assert!(store.iter().eq(model.iter().copied()) && array.iter().eq(model));
        }
    }

    #[test]
    fn collecting_equals_inserting_one_at_a_time(pages in vec((block(), offsets()), 0..60)) {
        let (mut store, mut model) = (TidStore::new(), BTreeSet::new());
        for tid in tids_of(&pages) {
            prop_assert_eq!(store.insert(tid), model.insert(tid));
        }
        assert_same(&store, &model);
        assert_same(&tids_of(&pages).collect::<SortedArray>(), &model);
        prop_assert_eq!(&tids_of(&pages).collect::<TidStore>(), &store);

        let mut iter = store.iter();
        for remaining in (0..=model.len()).rev() {
            prop_assert_eq!(iter.size_hint(), (remaining, Some(remaining)));
            prop_assert_eq!(iter.next().is_some(), remaining > 0);
        }
        prop_assert_eq!(iter.next(), None);
    }

    #[test]
    fn a_batch_is_right_at_every_height_when_its_tids_stray_out_of_range(
        height in 1u32..=4,
        pages in vec((any::<u32>(), offsets()), 1..200),
        strays in vec((any::<prop::sample::Index>(), 0u32..32), 0..20),
    ) {
        let pages: Pages = pages.into_iter().map(|(block, offsets)| (block >> (32 - 8 * height), offsets)).collect();
        let (store, model): (TidStore, BTreeSet<_>) = (tids_of(&pages).collect(), tids_of(&pages).collect());
        let mut probes: Vec<_> = tids_of(&pages).chain([Tid::default()]).collect();
        for (index, bit) in strays {
            index.get_mut(&mut probes).block ^= 1 << bit;
        }
        let mut found = vec![true; probes.len()];
        store.contains_batch(&probes, &mut found);
        prop_assert!(probes.iter().map(|tid| model.contains(tid)).eq(found));
    }

    #[test]
    fn the_tree_takes_no_more_memory_than_postgresql_would_count(
        pages in 1u32..40_000,
        gap in prop_oneof![Just(1u32), 1u32..80, 1u32..100_000],
        offsets in btree_set(1u16..292, 1..8).prop_map(Vec::from_iter),
    ) {
        let (mut store, mut postgres) = (TidStore::new(), Accountant::new(Layout::Local18, 64 << 20));
        for block in (0..pages).map(|page| page * gap) {
            store.insert_page(block, &offsets);
            postgres.add_page(block, offsets.len() as u16, offsets[offsets.len() - 1]);
        }
        prop_assert!(store.heap_bytes() as u64 <= postgres.usage_bytes());
    }
}

#[test]
fn a_node_of_any_level_keeps_its_children_through_every_class() {
    // An odd step visits all 256 keys: ascending, descending and jumping about.
    for (shift, step) in [0, 8, 16, 24].into_iter().flat_map(|shift| [1u8, 255, 77].map(|step| (shift, step))) {
        // The root never changes class, so the highest block puts the other levels below it from the start.
        let mut model = BTreeSet::from([Tid::new(u32::MAX, 0)]);
        let mut store: TidStore = model.iter().copied().collect();
        for key in (0..=255u8).map(|n| n.wrapping_add(1).wrapping_mul(step)) {
            let tid = Tid::new(u32::from(key) << shift, key.into());
            assert!(store.insert(tid) && model.insert(tid));
            assert_same(&store, &model);
            assert!(store.iter().eq(model.iter().copied()));
        }
    }
}

#[test]
fn a_root_with_any_number_of_children_moves_down_for_a_higher_block() {
    for children in [1, 4, 5, 16, 17, 32, 33, 64, 65, 256] {
        let tids = || (0..children).chain([1 << 8, u32::MAX]).map(|block| Tid::new(block, 1));
        assert_same(&tids().collect::<TidStore>(), &tids().collect());
    }
}

#[test]
fn the_highest_block_holds_every_offset() {
    let model: BTreeSet<_> = (0..=u16::MAX).map(|offset| Tid::new(u32::MAX, offset)).collect();
    let store: TidStore = model.iter().copied().collect();
    assert_same(&store, &model);
    assert!(store.iter().eq(model));
}

#[test]
fn clearing_keeps_the_memory_and_shrinking_gives_it_back() {
    let tids = || (0..5000).map(|block| Tid::new(block, 1));
    let mut store: TidStore = tids().collect();
    let bytes = store.heap_bytes();
    store.clear();
    store.extend(tids());
    assert_eq!(store.heap_bytes(), bytes);
    store.clear();
    store.shrink_to_fit();
    assert_eq!(store.heap_bytes(), 0);
}

#[test]
#[should_panic(expected = "strictly ascending")]
fn offsets_out_of_order_are_refused() {
    TidStore::new().insert_page(0, &[1, 3, 3]);
}

#[test]
#[should_panic(expected = "as long as")]
fn a_batch_needs_one_answer_for_each_tid() {
    TidStore::new().contains_batch(&[Tid::new(0, 1)], &mut []);
}
