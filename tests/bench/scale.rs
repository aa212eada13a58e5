//! The floods again with ten times the objects, in turn with the smaller cluster.

use crate::{
    fleet::Fleet,
    flood, size,
    table::{Row, Target, Who},
};

pub fn measure(small: &Fleet, large: &Fleet) -> Vec<Row> {
    let (mut at_small, mut at_large, mut receiver) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..size(5, 1) {
        at_small.push(flood::of_fluxhook(small));
        at_large.push(flood::of_fluxhook(large));
        receiver.extend(flood::of_receiver(large));
    }
    let count = large.apps.len();
    let mut rows = Vec::new();
    for (index, shape) in ["one repository", "spread over all repositories"]
        .into_iter()
        .enumerate()
    {
        let ours = || at_large.iter().map(|floods| &floods[index]);
        let theirs = || receiver.iter().filter(|_| index == 0);
        let row = |work: &str, unit, target, figure: fn(&flood::Flood) -> f64| {
            Row::new(work, unit, target)
                .with(Who::Fluxhook, ours().map(figure))
                .with(Who::Receiver, theirs().map(figure))
        };
        let before = at_small
            .iter()
            .map(|floods| floods[index].load.mean)
            .collect();
        let target = Target::TimesOwn(1.2, format!("at {}", small.apps.len()), before);
        let work = format!(
            "the flood with {count} sources and {count} Kustomizations, {shape}: mean reply time"
        );
        rows.extend([
            row(&work, "ms", target, |flood| flood.load.mean),
            row("… refused", "notices", Target::AtMost(0.0), |flood| {
                flood.load.refused
            }),
            row(
                "… peak resident memory",
                "MiB",
                Target::AtMost(32.0),
                |flood| flood.peak,
            ),
        ]);
    }
    rows
}
