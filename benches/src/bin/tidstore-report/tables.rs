//! The figures as Markdown.

use vacsim_benches::tidstore::{Kind, Order};

use crate::measure::{Figures, Measured, Set};

const TREE: Set = Set::Rust(Kind::Tree);

pub(crate) fn number(value: f64) -> String {
    format!("{value:.*}", usize::from(value < 100.0))
}

/// A table whose first `labels` columns are text and the rest numbers.
fn table(title: &str, labels: usize, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rule = "|---".repeat(labels) + &"|--:".repeat(header.len() - labels);
    let body: String = rows.map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("### {title}\n\n| {} |\n{rule}|\n{body}", header.join(" | "))
}

fn by_order(all: &[Measured], cells: impl Fn(&Measured, Order) -> Vec<String>) -> impl Iterator<Item = Vec<String>> {
    let cases = all.iter().flat_map(|measured| Order::ALL.map(|order| (measured, order)));
    cases.map(move |(measured, order)| {
        [vec![measured.shape.name.to_owned(), order.name().to_owned()], cells(measured, order)].concat()
    })
}

fn ratios(all: &[Measured]) -> String {
    let header = [
        "Shape",
        "Order",
        "Single vs PostgreSQL",
        "Batched vs PostgreSQL",
        "Batched vs roaring",
        "Single vs array",
        "Batched vs array",
    ];
    let rows = by_order(all, |measured, order| {
        let best = |sets: &[Set]| sets.iter().map(|&set| measured.of(set).lookup_ns(order)).fold(f64::MAX, f64::min);
        let postgres = best(&[Set::PostgresTree]);
        let roaring = best(&[Set::Rust(Kind::Roaring), Set::Rust(Kind::RoaringRuns)]);
        let array = best(&[Set::Rust(Kind::Array), Set::PostgresArray]);
        let tree = measured.of(TREE);
        let (single, batched) = (tree.single_ns[order as usize], tree.batched_ns.unwrap_or_default()[order as usize]);
        let ratios = [postgres / single, postgres / batched, roaring / batched, array / single, array / batched];
        ratios.map(|ratio| number(ratio) + "×").into()
    });
    table("How many times as fast `TidStore` looks up", 2, &header, rows)
}

fn lookups(all: &[Measured]) -> String {
    let header = [&["Shape", "Order"][..], &Set::ALL.map(Set::name)].concat();
    let rows = by_order(all, |measured, order| {
        let cell = |figures: Figures| {
            let batched = figures.batched_ns.map(|ns| format!(" / {}", number(ns[order as usize])));
            number(figures.single_ns[order as usize]) + &batched.unwrap_or_default()
        };
        Set::ALL.map(|set| cell(measured.of(set))).into()
    });
    table("Lookup, ns: single / batched", 2, &header, rows)
}

/// A table of one figure, with a column for each set that has it.
fn by_shape(title: &str, all: &[Measured], figure: fn(Figures) -> Option<f64>) -> String {
    let sets = Set::ALL.into_iter().filter(|&set| figure(all[0].of(set)).is_some());
    let header: Vec<_> = ["Shape"].into_iter().chain(sets.map(Set::name)).collect();
    let rows = all.iter().map(|measured| {
        let cells = Set::ALL.into_iter().filter_map(|set| figure(measured.of(set))).map(number);
        [measured.shape.name.to_owned()].into_iter().chain(cells).collect()
    });
    table(title, 1, &header, rows)
}

pub(crate) fn markdown(all: &[Measured]) -> String {
    [
        ratios(all),
        lookups(all),
        by_shape("Memory, MB", all, |figures| Some(figures.bytes / 1e6)),
        by_shape("Build, ns for each TID", all, |figures| Some(figures.build_ns)),
        by_shape("Ordered iteration, ns for each TID", all, |figures| figures.iterate_ns),
    ]
    .join("\n")
}
