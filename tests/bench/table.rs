//! Samples, targets, and the Markdown that shows them.

use crate::{QUICK, receiver};
use std::{
    env,
    fmt::{self, Display},
    fs,
    ops::{Index, IndexMut, RangeBounds},
};

/// From this many samples on, the extremes say more about the machine than about a contender.
const QUARTILES_FROM: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Who {
    Fluxhook,
    /// Another build of fluxhook, such as the last release.
    Baseline,
    Floor,
    Polling,
    Receiver,
}

impl Who {
    /// The builds of fluxhook, in an order that changes each round.
    pub fn builds(round: usize) -> Vec<Self> {
        let mut all = vec![Self::Fluxhook];
        if env::var_os("BASELINE").is_some() {
            all.insert(round % 2, Self::Baseline);
        }
        all
    }

    /// Those who act on a notice. The order changes each round, so that nobody always follows the
    /// same one.
    pub fn turns(round: usize) -> Vec<Self> {
        let mut all = vec![Self::Fluxhook, Self::Floor];
        if receiver::program().is_some() {
            all.push(Self::Receiver);
        }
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
    /// At most this much above its own figure in another setting.
    AboveOwn(f64, String, Vec<f64>),
    /// In every sample.
    AtMost(f64),
}

pub struct Row {
    work: String,
    unit: &'static str,
    target: Target,
    samples: [Vec<f64>; 5],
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

    /// With these samples of fluxhook.
    pub fn with_ours(self, samples: impl IntoIterator<Item = f64>) -> Self {
        self.with(Who::Fluxhook, samples)
    }

    /// Adds a sample of fluxhook.
    pub fn add(&mut self, sample: f64) {
        self[Who::Fluxhook].push(sample);
    }

    /// fluxhook's median less that of these samples, if both are there.
    fn excess(&self, other: &[f64]) -> Option<f64> {
        Some(quantile(&self[Who::Fluxhook], 0.5)? - quantile(other, 0.5)?)
    }

    /// fluxhook's median over that of these samples, if both are there.
    fn ratio(&self, other: &[f64]) -> Option<f64> {
        let ours = quantile(&self[Who::Fluxhook], 0.5)?;
        let theirs = quantile(other, 0.5)?;
        if theirs > 0.0 {
            Some(ours / theirs)
        } else {
            None
        }
    }

    fn ratio_in_words(&self, other: &[f64], whose: &str) -> Option<String> {
        match self.ratio(other)? {
            0.0 => None,
            ratio if ratio < 0.1 => Some(format!("1/{} of {whose}", number(1.0 / ratio))),
            ratio => Some(format!("{} × {whose}", number(ratio))),
        }
    }

    /// The column that sets fluxhook beside what its target names.
    fn comparison(&self) -> Option<String> {
        let to_floor = self.ratio_in_words(&self[Who::Floor], "the floor");
        let to_receiver = self.ratio_in_words(&self[Who::Receiver], "the Receiver's");
        match &self.target {
            Target::None => to_receiver.or(to_floor),
            Target::TimesFloor(_) => to_floor,
            Target::PartOfReceiver(_) | Target::TimesReceiver(_) | Target::AtMost(_) => to_receiver,
            Target::TimesOwn(_, setting, own) | Target::AboveOwn(_, setting, own) => {
                self.ratio_in_words(own, &format!("that {setting}, which is {}", cell(own)))
            }
        }
    }

    /// The column that says whether the target is met.
    fn result(&self) -> &'static str {
        let to_receiver = self.ratio(&self[Who::Receiver]);
        match &self.target {
            Target::None => "",
            Target::TimesFloor(most) => judge(self.ratio(&self[Who::Floor]), ..=*most),
            Target::PartOfReceiver(part) => judge(to_receiver, ..=1.0 / part),
            Target::TimesReceiver(least) => judge(to_receiver, *least..),
            Target::TimesOwn(most, _, own) => judge(self.ratio(own), ..=*most),
            Target::AboveOwn(most, _, own) => judge(self.excess(own), ..=*most),
            Target::AtMost(most) => judge(quantile(&self[Who::Fluxhook], 1.0), ..=*most),
        }
    }
}

fn judge(figure: Option<f64>, allowed: impl RangeBounds<f64>) -> &'static str {
    match figure {
        None => "not compared",
        Some(figure) if allowed.contains(&figure) => "met",
        Some(_) => "**missed**",
    }
}

impl Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => Ok(()),
            Self::TimesFloor(most) => write!(out, "≤ {most} × the floor"),
            Self::PartOfReceiver(part) => write!(out, "≤ 1/{part} of the Receiver's"),
            Self::TimesReceiver(least) => write!(out, "≥ {least} × the Receiver's"),
            Self::TimesOwn(most, setting, _) => write!(out, "≤ {most} × that {setting}"),
            Self::AboveOwn(most, setting, _) => write!(out, "≤ {most} above that {setting}"),
            Self::AtMost(most) => write!(out, "≤ {most} in every sample"),
        }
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
            "| {} | {} | {} | {} | {} | {} |",
            self.work,
            self.unit,
            cells.join(" | "),
            self.comparison().unwrap_or_default(),
            self.target,
            self.result()
        )
    }
}

/// Interpolated between the two nearest samples.
pub fn quantile(samples: &[f64], share: f64) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = sorted.len().checked_sub(1)? as f64 * share;
    let below = sorted[place.floor() as usize];
    let above = sorted[place.ceil() as usize];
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
        println!("**QUICK=1: these figures only show that the benchmark runs.**\n");
    }
    if cfg!(debug_assertions) {
        println!("**A debug build: its times and memory are not those of a release.**\n");
    }
    let cores = std::thread::available_parallelism().unwrap();
    println!(
        "{}, {cores} cores, which servers and load share.\n",
        processor()
    );
    println!(
        "| work | unit | fluxhook | baseline | floor | polling | Receiver | ratio | target | result |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for row in rows {
        println!("{row}");
    }
    println!(
        "\nEach cell is a median, its spread as (min to max) or as [quartiles], and the number of \
         samples.\n\
         The baseline is the binary that BASELINE names, if any.\n\
         The floor is bare PATCHes to the same API server.\n\
         The Receiver patches inside each request, while fluxhook replies first and merges pushes."
    );
    if receiver::program().is_none() {
        println!("{}.", receiver::ABSENT);
    }
}

fn processor() -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let line = cpus.lines().find(|line| line.starts_with("model name"));
    match line.and_then(|line| line.split_once(':')) {
        Some((_, model)) => model.trim().into(),
        None => env::consts::ARCH.into(),
    }
}
