//! Unthrottled vacuums on a real device: the machine is calibrated on one case, and predicts the others.

use serde_json::Value;
use vacsim::scenario::Machine;
use vacsim::{RunOptions, simulate};
use vacsim_check::Trace;
use vacsim_check::calibrate::calibrate;
use vacsim_ingest::log::LogReader;

use super::figures::{figure, items};
use super::{Tolerance, Verdict, number, quantile, verdict_table};
use crate::{Result, read, scenario};

/// The folders under fixtures/device. The first is calibrated on.
const CASES: [&str; 3] = ["spread-deletes", "compact-deletes", "read-stream"];

/// The fitted machine, and each case's seconds before and after.
pub struct Device {
    /// The machine.
    pub machine: Machine,
    /// With the profile `nvme`.
    pub guessed: Vec<Verdict>,
    /// With the fitted machine.
    pub calibrated: Vec<Verdict>,
}

/// Calibrates on the first case's log, as `vacsim calibrate` does, and runs all of them.
pub fn judge() -> Result<Device> {
    let (folder, mut trace) = (format!("fixtures/device/{}", CASES[0]), Trace::default());
    let mut reader = LogReader::new(|vacuum| trace.add(vacuum));
    reader.read("server.log", read(format!("{folder}/server.log"))?.as_bytes())?;
    let summary = reader.finish();
    let given = scenario(format!("{folder}/scenario.toml"))?;
    let machine = calibrate(&given, &trace.finish(summary), |tried| simulate(tried, RunOptions::default()))?.machine;
    let all = |machine, figure| CASES.iter().map(|case| seconds(case, machine, figure)).collect::<Result<_>>();
    Ok(Device {
        guessed: all(&given.machine, "seconds, `nvme`")?,
        calibrated: all(&machine, "seconds, calibrated")?,
        machine,
    })
}

fn seconds(case: &str, machine: &Machine, name: &'static str) -> Result<Verdict> {
    let mut scenario = scenario(format!("fixtures/device/{case}/scenario.toml"))?;
    scenario.machine = machine.clone();
    let predicted = simulate(&scenario, RunOptions::default())?.vacuums.iter().map(|vacuum| vacuum.elapsed_s).sum();
    let observed: Value = serde_json::from_str(&read(format!("fixtures/device/{case}/observed.json"))?)?;
    let vacuums = items(&observed, "runs").flat_map(|run| items(run, "vacuums"));
    let real: Vec<f64> = vacuums.filter_map(|vacuum| figure(vacuum, "elapsed_s")).collect();
    let truth = (quantile(real.clone(), 0.0), quantile(real, 1.0));
    Ok(Verdict { subject: case.to_owned(), figure: name, predicted, truth, tolerance: Tolerance::Shown })
}

impl Device {
    /// Its part of the accuracy page.
    pub fn markdown(&self) -> String {
        let fitted = self.machine.profile().map_or(String::new(), |machine| {
            format!(
                "\nThe fitted machine has `cpu_scale` {}, reads of {} µs, {} IOPS and {} MB/s.\n",
                number(machine.cpu_scale),
                number(machine.read_latency_us),
                number(machine.iops),
                number(machine.throughput_mb_s)
            )
        });
        verdict_table("Real", self.guessed.iter().chain(&self.calibrated)) + &fitted
    }
}
