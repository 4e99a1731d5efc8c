//! The few distributions that the model needs. Events meet a page independently, so their number there is Poisson.

/// The logistic curve of z times the first plus z cubed times the second is within 0.0002 of the normal one.
const LOGISTIC_SLOPES: [f64; 2] = [1.5976, 0.070_566];
/// From this mean on, a Poisson distribution is as good as normal.
const NORMAL_FROM: f64 = 8.0;
/// Less than this of a row or a page is none.
pub(crate) const NOTHING: f64 = 1e-9;

/// `part / whole`, or 0 if there is no whole.
#[inline]
pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > NOTHING { part / whole } else { 0.0 }
}

/// The chance of at least one event, where there are `mean` on average.
#[inline]
pub(crate) fn at_least_one(mean: f64) -> f64 {
    match mean {
        ..=0.0 => 0.0,
        ..1e-3 => mean * (1.0 - 0.5 * mean),
        25.0.. => 1.0,
        _ => 1.0 - (-mean).exp(),
    }
}

/// The share of a stretch of time that passes before its first event, where it has `mean` on average.
#[inline]
pub(crate) fn before_first(mean: f64) -> f64 {
    if mean > NOTHING { at_least_one(mean) / mean } else { 1.0 }
}

/// The chance that a normal variable is below so many standard deviations.
#[inline]
pub(crate) fn normal_below(deviations: f64) -> f64 {
    match deviations {
        ..-4.5 => 0.0,
        4.5.. => 1.0,
        _ => 1.0 / (1.0 + (-deviations * (LOGISTIC_SLOPES[0] + LOGISTIC_SLOPES[1] * deviations * deviations)).exp()),
    }
}

/// The mean of the positive part of a normal variable.
#[inline]
pub(crate) fn positive_part(mean: f64, deviation: f64) -> f64 {
    if mean.abs() >= 4.0 * deviation {
        return mean.max(0.0);
    }
    let deviations = mean / deviation;
    let density = (-0.5 * deviations * deviations).exp() / std::f64::consts::TAU.sqrt();
    mean * normal_below(deviations) + deviation * density
}

/// The mean of the whole part of a normal variable.
#[inline]
pub(crate) fn whole_part(mean: f64, deviation: f64) -> f64 {
    /// A variable that spreads so widely is equally likely anywhere between two whole numbers.
    const EVEN_FROM: f64 = 0.4;
    let whole = mean as u32 as f64;
    match deviation {
        0.0 => whole,
        EVEN_FROM.. => mean - 0.5,
        _ => whole + normal_below((mean - whole - 1.0) / deviation) - normal_below((whole - mean) / deviation),
    }
}

/// No deviation of [`deviations`] is larger.
pub(crate) const MOST_DEVIATIONS: f64 = 3.0;

/// The `nth` of a sequence that spreads evenly over the distribution of a sum of so many uniform `terms`, in standard
/// deviations. Three terms are as good as any more.
#[inline]
pub(crate) fn deviations(nth: u64, terms: f64) -> f64 {
    /// 2^64 over the first three powers of the root of x^4 = x + 1, whose multiples fill a cube evenly.
    const STRIDES: [u64; 3] = [0xD1B5_4A32_D192_ED03, 0xABC9_8388_FB8F_AC03, 0x8CB9_2BA7_2F3D_8DD7];
    let terms = (terms.round() as usize).clamp(1, STRIDES.len());
    let sum: f64 = STRIDES[..terms].iter().map(|stride| (nth.wrapping_mul(*stride) as i64 >> 11) as f64).sum();
    sum / (1u64 << 53) as f64 * (12.0 / terms as f64).sqrt()
}

/// By how much one Poisson variable exceeds another.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Excess {
    /// The chance that it does.
    pub(crate) chance: f64,
    /// The mean of the difference, which counts as 0 where it does not.
    pub(crate) mean: f64,
}

impl Excess {
    pub(crate) fn of(demand: f64, supply: f64) -> Self {
        Self::beyond(demand, supply, 0)
    }

    /// The same, where so much of the supply is `certain`.
    pub(crate) fn beyond(demand: f64, supply: f64, certain: u32) -> Self {
        let by_chance = (supply - f64::from(certain)).max(0.0);
        let deviation = (demand + by_chance).sqrt();
        if demand <= NOTHING || supply - demand > 4.0 * deviation + 2.0 {
            return Self::default();
        }
        if demand >= NORMAL_FROM {
            let chance = normal_below((demand - supply - 0.5) / deviation);
            return Self { chance, mean: positive_part(demand - supply, deviation).max(chance) };
        }
        let (mut demand_is, mut supply_is) = ((-demand).exp(), (-by_chance).exp());
        let (mut demand_above, mut supply_up_to) = (1.0 - demand_is, supply_is);
        let (mut excess, mut count) = (Self::default(), 0);
        while demand_above > 1e-4 * demand {
            count += 1;
            if count > certain {
                excess.chance += supply_is * demand_above;
                excess.mean += supply_up_to * demand_above;
                supply_is *= by_chance / f64::from(count - certain);
                supply_up_to += supply_is;
            }
            demand_is *= demand / f64::from(count);
            demand_above -= demand_is;
        }
        excess
    }
}

/// The mean of a counter that `events` raise on average, and that starts again at 1 with the event after `period`.
pub(crate) fn sawtooth(events: f64, period: f64) -> f64 {
    /// From this period on, the counters of many pages run in step until they first start again.
    const IN_STEP_FROM: f64 = 5.0;
    let settled = (period.max(1.0) + 1.0) / 2.0;
    let approaching = settled * at_least_one(events / settled);
    if period <= 1.5 || events > 2.0 * period + 2.0 {
        return approaching;
    }
    let restarts =
        |times: f64| normal_below((events - times * period - 0.5) / ((events + times * period) / 2.0).sqrt());
    let in_step = events - period * (restarts(1.0) + restarts(2.0) + restarts(3.0)) * at_least_one(events);
    approaching + (in_step - approaching) * ((period - 1.5) / (IN_STEP_FROM - 1.5)).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn demand_exceeds_no_supply_whenever_there_is_any() {
        for demand in [0.01, 1.0, 5.0] {
            let excess = Excess::of(demand, 0.0);
            assert!(
                (excess.mean / demand - 1.0).abs() < 1e-3 && (excess.chance / at_least_one(demand) - 1.0).abs() < 1e-3
            );
        }
    }

    #[test]
    fn the_sum_and_the_normal_curve_meet() {
        let [sum, normal] = [NORMAL_FROM - 1e-6, NORMAL_FROM].map(|demand| Excess::of(demand, 7.0));
        assert!((sum.mean / normal.mean - 1.0).abs() < 0.05 && (sum.chance - normal.chance).abs() < 0.02);
    }
}
