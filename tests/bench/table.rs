//! Samples, targets, and the Markdown that shows them.

use crate::{QUICK, receiver};
use std::{
    fmt::{self, Display},
    fs,
    ops::{Index, IndexMut},
};

/// From this many samples on, the extremes say more about the machine than about a contender.
const QUARTILES_FROM: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Who {
    Fluxhook,
    Floor,
    Polling,
    Receiver,
}

impl Who {
    /// Those who act on a notice, in an order that changes each round so that nobody always follows the same one.
    pub fn turns(round: usize) -> Vec<Self> {
        let mut all = vec![Self::Fluxhook, Self::Floor];
        all.extend(receiver::program().map(|_| Self::Receiver));
        let count = all.len();
        if count > 2 && round / count % 2 == 1 {
            all.reverse();
        }
        all.rotate_left(round % count);
        all
    }
}

/// What fluxhook must reach. Ratios are of medians.
pub enum Target {
    None,
    /// At most this many times the floor.
    TimesFloor(f64),
    /// At most the Receiver's, divided by this.
    PartOfReceiver(f64),
    /// At least this many times the Receiver's.
    TimesReceiver(f64),
    /// At most this many times its own figure in another setting, which the text names.
    TimesOwn(f64, String, Vec<f64>),
    /// In every sample.
    AtMost(f64),
}

pub struct Row {
    work: String,
    unit: &'static str,
    target: Target,
    samples: [Vec<f64>; 4],
}

impl Row {
    pub fn new(work: impl Into<String>, unit: &'static str, target: Target) -> Self {
        Self {
            work: work.into(),
            unit,
            target,
            samples: Default::default(),
        }
    }

    pub fn with(mut self, who: Who, samples: impl IntoIterator<Item = f64>) -> Self {
        self[who].extend(samples);
        self
    }

    /// The columns for ratio, target and result.
    fn verdict(&self) -> [String; 3] {
        let ours = &self[Who::Fluxhook];
        let over = |other: &[f64]| {
            Some(quantile(ours, 0.5)? / quantile(other, 0.5).filter(|other| *other > 0.0)?)
        };
        let (floor, receiver) = (over(&self[Who::Floor]), over(&self[Who::Receiver]));
        let show = |ratio: Option<f64>, whose: &str| match ratio? {
            0.0 => None,
            ratio if ratio < 0.1 => Some(format!("1/{} of {whose}", number(1.0 / ratio))),
            ratio => Some(format!("{} × {whose}", number(ratio))),
        };
        let (to_floor, to_receiver) = (show(floor, "the floor"), show(receiver, "the Receiver's"));
        let (ratio, target, met) = match &self.target {
            Target::None => {
                return [
                    to_receiver.or(to_floor).unwrap_or_default(),
                    String::new(),
                    String::new(),
                ];
            }
            Target::TimesFloor(most) => (
                to_floor,
                format!("≤ {most} × the floor"),
                floor.map(|r| r <= *most),
            ),
            Target::PartOfReceiver(part) => (
                to_receiver,
                format!("≤ 1/{part} of the Receiver's"),
                receiver.map(|r| r * part <= 1.0),
            ),
            Target::TimesReceiver(least) => (
                to_receiver,
                format!("≥ {least} × the Receiver's"),
                receiver.map(|r| r >= *least),
            ),
            Target::TimesOwn(most, setting, own) => {
                let ratio = show(
                    over(own),
                    &format!("that {setting}, which is {}", cell(own)),
                );
                (
                    ratio,
                    format!("≤ {most} × that {setting}"),
                    over(own).map(|r| r <= *most),
                )
            }
            Target::AtMost(most) => (
                to_receiver,
                format!("≤ {most} in every sample"),
                quantile(ours, 1.0).map(|worst| worst <= *most),
            ),
        };
        let result = met.map_or("not compared", |met| if met { "met" } else { "**missed**" });
        [ratio.unwrap_or_default(), target, result.into()]
    }
}

impl Index<Who> for Row {
    type Output = Vec<f64>;

    fn index(&self, who: Who) -> &Vec<f64> {
        &self.samples[who as usize]
    }
}

impl IndexMut<Who> for Row {
    fn index_mut(&mut self, who: Who) -> &mut Vec<f64> {
        &mut self.samples[who as usize]
    }
}

impl Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let cells = self.samples.each_ref().map(|samples| cell(samples));
        write!(
            out,
            "| {} | {} | {} | {} |",
            self.work,
            self.unit,
            cells.join(" | "),
            self.verdict().join(" | ")
        )
    }
}

/// Interpolated between the two nearest samples.
pub fn quantile(samples: &[f64], share: f64) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = sorted.len().checked_sub(1)? as f64 * share;
    let (below, above) = (
        sorted[place.floor() as usize],
        sorted[place.ceil() as usize],
    );
    Some(below + (above - below) * place.fract())
}

fn cell(samples: &[f64]) -> String {
    let at = |share| quantile(samples, share).map(number).unwrap_or_default();
    match samples.len() {
        0 => "–".into(),
        1 => format!("{}, n=1", at(0.5)),
        count if count < QUARTILES_FROM => {
            format!("{} ({} to {}), n={count}", at(0.5), at(0.0), at(1.0))
        }
        count => format!("{} [{} to {}], n={count}", at(0.5), at(0.25), at(0.75)),
    }
}

/// Three significant digits, but counts whole.
fn number(value: f64) -> String {
    let decimals = if value.fract() == 0.0 {
        0.0
    } else {
        (2.0 - value.log10().floor()).max(0.0)
    };
    format!("{value:.0$}", decimals as usize)
}

pub fn print<'r>(rows: impl Iterator<Item = &'r Row>) {
    if *QUICK {
        println!(
            "**QUICK=1: counts and times are shrunk. These figures only show that the benchmark runs.**\n"
        );
    }
    if cfg!(debug_assertions) {
        println!("**A debug build: its times and memory are not those of a release.**\n");
    }
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus
        .lines()
        .find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let cores = std::thread::available_parallelism().unwrap();
    println!(
        "{}, {cores} cores, which servers and load share.\n",
        model.unwrap_or(std::env::consts::ARCH)
    );
    println!("| work | unit | fluxhook | floor | polling | Receiver | ratio | target | result |");
    println!("|---|---|---|---|---|---|---|---|---|");
    rows.for_each(|row| println!("{row}"));
    println!(
        "\nEach cell is a median, its spread as (min to max) or as [quartiles], and the number of samples."
    );
    println!("The floor is bare PATCHes to the same API server.");
    println!(
        "The Receiver patches inside each request, while fluxhook replies first and merges pushes."
    );
    if receiver::program().is_none() {
        println!("{}.", receiver::ABSENT);
    }
}
