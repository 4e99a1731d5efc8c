//! The HTML reports of real runs: what they open with, and whether their charts agree with their words.

use vacsim::{RunOptions, Scenario};
use vacsim_advisor::{Baseline, Figure, Finding, FindingKind, Runner, compare};
use vacsim_pg::human::{byte_rate, number, pages};
use vacsim_render::charts::catalogue::{Graph, Line, Role, Side};

use crate::support::{Sandbox, fixture, vacsim};

/// A peak of an age may lie between two samples.
const SAMPLED: f64 = 0.03;

/// The `<main>` of a command's page, and its JSON.
fn report_in(sandbox: &Sandbox, command: &str) -> (String, serde_json::Value) {
    let ran = sandbox.vacsim(&[command.split(' ').collect(), vec!["--html", "page.html", "--format", "json"]].concat());
    let json = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
    (sandbox.read("page.html").split_once("<main>").unwrap().1.to_owned(), json)
}

fn report(command: &str) -> (String, serde_json::Value) {
    report_in(&Sandbox::new(), command)
}

/// The words of some markup, with a space for each tag.
fn words(markup: &str) -> String {
    let texts = markup.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ").replace("&apos;", "'")
}

/// Each chart in its first drawing.
fn charts(page: &str) -> Vec<&str> {
    page.split("<figure").skip(1).map(|figure| figure.split_once("</svg>").unwrap().0).collect()
}

fn chart<'a>(page: &'a str, title: &str) -> &'a str {
    charts(page).into_iter().find(|chart| words(chart).contains(title)).unwrap_or_else(|| panic!("no chart {title}"))
}

/// The cards that come before anything else.
fn opening(page: &str) -> String {
    words(page.split("<h2").next().unwrap().split("<figure").next().unwrap())
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in {text}"));
}

/// Whether the chart shows a figure; none if it is not one for a chart.
fn shows(graph: &Graph, finding: &Finding, figure: Figure, value: f64) -> Option<bool> {
    let line = |role: Role| graph.lines.iter().find(|line| line.role == role);
    let last = |line: &Line| line.points.last().unwrap().1;
    Some(match figure {
        // What gathers below the trigger, and what a vacuum must leave, are parts of the peak.
        Figure::DeadTuples if finding.kind == FindingKind::LateTrigger => {
            value <= line(Role::Peak)?.top().min(line(Role::Limit).map_or(f64::MAX, Line::top))
        }
        Figure::DeadTuples if finding.symptom.contains("has to leave up to") => value <= line(Role::Peak)?.top(),
        Figure::DeadTuples => line(Role::Peak)?.points.iter().any(|(_, peak)| number(*peak) == number(value)),
        Figure::VacuumThreshold if line(Role::Peak).is_some() => {
            line(Role::Limit).map(last) == Some(value) || graph.notes.concat().contains(&number(value))
        }
        Figure::XidAge | Figure::MultixactAge => (line(Role::Main)?.top() / value - 1.0).abs() <= SAMPLED,
        Figure::Bytes if finding.symptom.starts_with("The heap") => last(line(Role::Part)?) == value,
        Figure::Bytes if finding.kind == FindingKind::Bloat => {
            last(line(Role::Main)?) - last(line(Role::Part)?) >= value
        }
        _ => return None,
    })
}

#[test]
fn each_number_of_a_finding_is_in_the_chart_of_its_report_with_maintenance_added() {
    let mut checked = 0;
    for demo in ["late-trigger", "throttle-bound", "held-horizon", "wraparound", "multixact-members"] {
        let scenario = Scenario::from_toml(&vacsim(&["demo", demo, "--print"]).done()).unwrap();
        let table = &scenario.tables[0].name;
        let variants = [
            format!("delete={table}:60%"),
            format!("delete={table}:60%,autovacuum_vacuum_scale_factor=0.02"),
            format!("backfill={table}:8B,batch=1000000"),
            format!("repack={table},at=1h,hold=3h"),
        ];
        let comparison =
            compare(&Baseline::new(scenario.clone()), &variants, Runner::new(RunOptions::default())).unwrap();
        for outcome in &comparison.variants {
            let sides = [Side::new("", &outcome.report, None)];
            for (finding, graph) in outcome.findings.iter().filter_map(|it| Some((it, Graph::of_finding(it, &sides)?)))
            {
                for (figure, value) in &finding.figures {
                    let agrees = shows(&graph, finding, *figure, *value);
                    assert_ne!(agrees, Some(false), "{demo}, {}: {figure:?} of {}", outcome.label, finding.symptom);
                    checked += usize::from(agrees.is_some());
                }
            }
        }
    }
    assert!(checked >= 35, "{checked}");
}

#[test]
fn a_capture_says_which_size_is_of_the_start_and_states_only_the_errors_of_its_lines() {
    let sandbox = Sandbox::new();
    sandbox.vacsim(&["import", &fixture("apps/tpcc/first/export.jsonl"), "-o", "tpcc.toml"]).done();
    let (page, json) = report_in(&sandbox, "run tpcc.toml --for 1d");
    let table = json["tables"].as_array().unwrap().iter().find(|it| it["table"] == "public.order_line").unwrap();
    let figure = |key: &str| table[key].as_f64().unwrap();
    let size = pages((figure("heap_pages") + figure("index_pages")) as u64);
    let caption = format!("order_line {} rows and {size} at the end", number(figure("true_live_tuples")));
    assert_has(&words(&page), &["As captured", &caption]);
    let mean = format!("The run's mean is {}, with a model error of ±", number(figure("dead_tuples_mean").round()));
    let trigger = format!("trigger ends at {}", number(figure("vacuum_threshold")));
    assert_has(&words(chart(&page, "Dead tuples: order_line")), &["Inserts start most", &mean, &trigger]);
    assert!(page.contains("Size: history") && !page.contains("Dead tuples: history"), "it has none");
}

#[test]
fn a_page_of_wraparound_opens_with_the_age_and_has_no_empty_chart() {
    for command in ["run demo:wraparound", "tune demo:wraparound", "compare demo:wraparound --with postgres=18"] {
        let (page, _) = report(command);
        assert_has(&opening(&page), &["XID age reaches 1.61B on ledger"]);
        assert_has(&words(charts(&page)[0]), &["XID age: ledger", "1.5B"]);
        assert!(!page.contains("Dead tuples: ledger") && !page.contains("Dead tuples of all"), "{command}");
    }
}

#[test]
fn the_chart_of_io_says_that_it_averages_and_gives_the_peaks_of_the_table() {
    let (page, json) = report("compare demo:late-trigger --with orders.autovacuum_vacuum_scale_factor=0.02");
    let peaks = json["differences"].as_array().unwrap().iter().find(|it| it["metric"] == "vacuum_io_peak_bytes_s");
    let [before, after] = [0, 1].map(|side| byte_rate(peaks.unwrap()["values"][side]["mean"].as_f64().unwrap()));
    assert_has(&words(&page), &[&format!("vacuum I/O, peak rate {before} {after}")]);
    let note = format!("The peak over ten seconds is {before} before and {after} after.");
    assert_has(&words(chart(&page, "Vacuum's I/O")), &["Each point is the mean over 84 min.", &note]);
}

#[test]
fn a_comparison_gives_the_peak_that_its_means_hide_and_one_figure_for_what_a_rewrite_wins() {
    let (page, _) = report("compare demo:late-trigger --with delete=orders:60%,autovacuum_vacuum_scale_factor=0.02");
    assert_has(&words(charts(&page)[0]), &["Dead tuples: orders", "The peak is 40M before and 120M after."]);
    assert_has(&words(charts(&page)[1]), &["Size: orders"]);
    let opening = opening(&page);
    let gigabytes = |lead: &str| opening.split_once(lead).unwrap().1.split(' ').next().unwrap().parse::<f64>().unwrap();
    assert!((gigabytes("its indexes wins ") / gigabytes("would give back ") - 1.0).abs() < 0.05, "{opening}");
}

#[test]
fn tune_opens_with_its_changes_says_why_a_finding_remains_and_has_only_the_sql_that_was_tested() {
    let (page, json) = report("tune demo:wraparound");
    let remains = ["but a finding remains", "Remains: Wraparound", "Why The run starts at an XID age of 900M"];
    assert_has(&opening(&page), &remains);
    assert_has(&opening(&page), &["What to change autovacuum_freeze_max_age: from"]);
    let scripts = format!("{}{}", json["sql"].as_str().unwrap(), json["undo"].as_str().unwrap());
    assert_eq!(page.matches("ALTER SYSTEM").count(), scripts.matches("ALTER SYSTEM").count());
}

#[test]
fn a_sweep_does_not_tell_its_reader_to_choose_the_load() {
    let (page, _) = report("sweep demo:throttle-bound --vary autovacuum_vacuum_cost_limit=200,3200 --vary load=1,2");
    assert_has(&opening(&page), &["Choose autovacuum_vacuum_cost_limit=3200 notice", "at load=2, its hardest case"]);
}

#[test]
fn workers_are_drawn_as_a_load_when_not_every_vacuum_can_be() {
    let (page, json) = report("tune demo:throttle-bound --for 30d");
    let vacuums = json["comparison"]["differences"].as_array().unwrap().iter().find(|it| it["metric"] == "autovacuums");
    assert!(vacuums.unwrap()["values"][1]["mean"].as_f64() > Some(500.0));
    let workers = words(chart(&page, "Workers: after"));
    assert!(workers.contains("busy") && !workers.contains("worker 1"), "{workers}");
}

#[test]
fn a_sweep_gives_the_causes_the_present_point_and_the_one_to_choose() {
    let (page, json) = report("sweep demo:late-trigger --vary orders.autovacuum_vacuum_scale_factor=0.2,0.1,0.02");
    assert_eq!([&json["present"]["point"], &json["choice"]], [1, 3]);
    let opening = opening(&page);
    assert!(opening.starts_with("Choose orders.autovacuum_vacuum_scale_factor=0.02"), "{opening}");
    assert_has(&opening, &["As it is, with orders.autovacuum_vacuum_scale_factor=0.2", "Cause The trigger grows"]);
    let in_sight = charts(page.split("<details").next().unwrap());
    assert_eq!(in_sight.len(), 4);
    let x_of = |label: &str| {
        let texts = in_sight[0].split("<text x=\"").skip(1);
        let mut found = texts.filter(|text| words(text.split("</text>").next().unwrap()) == label);
        found.next().unwrap().split('"').next().unwrap().parse::<f64>().unwrap()
    };
    for (mark, value) in [("now", "0.2"), ("choose", "0.02")] {
        assert!((x_of(mark) - x_of(value)).abs() < (x_of(mark) - x_of("0.1")).abs(), "{mark}");
    }
}

#[test]
fn a_disk_that_fills_has_a_badge_during_the_run_and_after_it() {
    for (disk, severity) in [("1GB", "critical"), ("20GB", "warning")] {
        let (page, _) = report(&format!("compare demo:healthy --with disk={disk}"));
        assert_has(&opening(&page), &[&format!("After: disk={disk} {severity}"), "is full"]);
        let (page, _) = report(&format!("run demo:healthy --set disk={disk}"));
        assert_has(&opening(&page), &[severity, "is full"]);
        assert!(page.contains("The disk is full. <span class=\"badge bad\">critical"), "{disk}");
    }
}
