//! The floods again with ten times the objects, in turn with the smaller cluster.

use crate::{
    fleet::Fleet,
    flood::{self, Flood},
    size,
    table::{Row, Target, Who},
};

/// The floods of one shape.
#[derive(Default)]
struct Samples {
    small: Vec<Flood>,
    large: Vec<Flood>,
    /// In the large cluster.
    receiver: Vec<Flood>,
}

pub fn measure(small: &Fleet, large: &Fleet) -> Vec<Row> {
    let mut one = Samples::default();
    let mut all = Samples::default();
    for _ in 0..size(3, 1) {
        let floods = flood::of_fluxhook(Who::Fluxhook, small);
        one.small.push(floods.one_repository);
        all.small.push(floods.all_repositories);
        let floods = flood::of_fluxhook(Who::Fluxhook, large);
        one.large.push(floods.one_repository);
        all.large.push(floods.all_repositories);
        one.receiver.extend(flood::of_receiver(large));
    }
    let count = large.apps.len();
    let work = format!("the flood with {count} sources and {count} Kustomizations");
    let mut rows = one.rows(&format!("{work}, one repository"), small);
    rows.extend(all.rows(&format!("{work}, spread over all repositories"), small));
    rows
}

impl Samples {
    fn rows(&self, work: &str, small: &Fleet) -> Vec<Row> {
        let row = |work: &str, unit, target, figure: fn(&Flood) -> f64| {
            Row::new(work, unit, target)
                .with(Who::Fluxhook, self.large.iter().map(figure))
                .with(Who::Receiver, self.receiver.iter().map(figure))
        };
        let mean = |flood: &Flood| flood.load.mean;
        let refused = |flood: &Flood| flood.load.refused;
        let peak = |flood: &Flood| flood.peak;
        let setting = format!("at {}", small.apps.len());
        let as_fast = Target::TimesOwn(1.2, setting, self.small.iter().map(mean).collect());
        vec![
            row(&format!("{work}: mean reply time"), "ms", as_fast, mean),
            row("… refused", "notices", Target::AtMost(0.0), refused),
            row("… peak resident memory", "MiB", Target::AtMost(32.0), peak),
        ]
    }
}
