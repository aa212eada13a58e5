//! A push's objects as a tree, each with a bar for the time that Flux spent on it, and a line
//! for the time that it waited for another.

use super::{
    parts,
    tree::{self, Branch},
};
use crate::{
    api::{self, Outcome, State, seconds},
    report::{Report, Target},
};
use maud::{Markup, html};
use std::time::Instant;

/// Deeper objects are indented no further, or a long chain would leave no room for names.
const DEEPEST: usize = 8;
/// The most steps on the axis.
const STEPS: u64 = 7;
/// So that a pass of a moment can be seen, as a share of the whole in per cent.
const THINNEST: f64 = 0.8;

/// From the start of a push to its end, or to now. Times on it are in milliseconds.
struct Axis {
    started: Instant,
    length: u64,
}

/// A target's time on the axis.
#[derive(Debug, PartialEq)]
struct Bar {
    from: u64,
    to: u64,
}

impl Axis {
    fn of(report: &Report) -> Option<Self> {
        Some(Self {
            started: report.started?,
            length: report.elapsed_ms?.max(1),
        })
    }

    /// A push may join a rollout that began before it.
    fn time(&self, instant: Instant) -> u64 {
        api::millis(instant.saturating_duration_since(self.started)).min(self.length)
    }

    /// `None` if Flux was not seen to work on it.
    fn bar(&self, target: &Target) -> Option<Bar> {
        let from = self.time(target.span.began.or(target.span.ended)?);
        let to = match target.span.ended {
            Some(ended) if !target.state.is_outstanding() => self.time(ended).max(from),
            _ => self.length,
        };
        Some(Bar { from, to })
    }

    /// `None` if it was not seen to wait for another.
    fn wait(&self, target: &Target) -> Option<Bar> {
        let from = self.time(target.span.waited?);
        let to = self.bar(target).map_or(self.length, |bar| bar.from);
        (from < to).then_some(Bar { from, to })
    }

    fn share(&self, time: u64) -> f64 {
        100.0 * time as f64 / self.length as f64
    }

    /// Round times, but for any so near the end that its label would not fit.
    fn ticks(&self) -> impl Iterator<Item = u64> {
        let powers = (1..10).map(|exponent| 10_u64.pow(exponent));
        let mut steps = powers.flat_map(|power| [power, 2 * power, 5 * power]);
        let step = steps.find(|step| step * STEPS >= self.length);
        let step = step.unwrap_or(self.length);
        let ticks = (0..STEPS).map(move |number| number * step);
        ticks.filter(|tick| self.share(*tick) < 90.0)
    }
}

pub fn table(report: &Report) -> Markup {
    let axis = Axis::of(report);
    html! {
        div.card.timeline.timed[axis.is_some()] {
            @if let Some(axis) = &axis {
                div.object.axis { span {} span {} (labels(axis)) span {} }
            }
            @for branch in tree::branches(&report.targets) {
                (row(&branch, report, axis.as_ref()))
            }
            @if report.omitted > 0 {
                p.dim {
                    "And " (report.omitted) " more, which the counts include. "
                    "Failed and changed objects are the last to be left out."
                }
            }
        }
    }
}

fn row(&Branch { target, depth }: &Branch, report: &Report, axis: Option<&Axis>) -> Markup {
    let would_be_asked = report.outcome == Outcome::DryRun && target.state == State::Pending;
    let bar = axis.and_then(|axis| axis.bar(target));
    let wait = axis.and_then(|axis| axis.wait(target));
    // The push's own revision is in its headline.
    let revision = target.revision.as_ref();
    let other_revision = revision.filter(|it| Some(*it) != report.revision.as_ref());
    html! {
        div.object.untouched[tree::is_untouched(target)] {
            @if would_be_asked {
                span.tag { "would ask" }
            } @else {
                (parts::tag(parts::state_word(target)))
            }
            div.branch {
                @for _ in 0..depth.min(DEEPEST) { span.indent {} }
                div {
                    (parts::object(&target.key))
                    @if let Some(revision) = other_revision {
                        " " code { (parts::plain(&revision.short())) }
                    }
                    @match target.changed {
                        Some(true) => { " " span.word.running { "changed" } }
                        Some(false) => { " " span.word { "unchanged" } }
                        None => {}
                    }
                    @if target.failed_before { " " span.word.warn { "failed before" } }
                    @if let Some(wait) = &wait {
                        " " span.word { "waited " (seconds(wait.to - wait.from)) }
                    }
                    @if let Some(why) = &target.why { (parts::why(why)) }
                }
            }
            @if let Some(axis) = axis {
                (lane(axis, wait.as_ref(), bar.as_ref(), target))
                span.took { @if let Some(bar) = &bar { (seconds(bar.to - bar.from)) } }
            }
        }
    }
}

fn labels(axis: &Axis) -> Markup {
    html! {
        svg {
            @for tick in axis.ticks() {
                text x=(percent(axis.share(tick))) y="70%" { (tick as f64 / 1000.0) " s" }
            }
        }
    }
}

fn lane(axis: &Axis, wait: Option<&Bar>, bar: Option<&Bar>, target: &Target) -> Markup {
    html! {
        div.lane {
            svg {
                @for tick in axis.ticks() {
                    @let x = percent(axis.share(tick));
                    line x1=(x) x2=(x) y2="100%" {}
                }
                @if let Some(Bar { from, to }) = wait {
                    line.wait x1=(percent(axis.share(*from))) x2=(percent(axis.share(*to)))
                        y1="16" y2="16" {}
                }
                @if let Some(Bar { from, to }) = bar {
                    @let width = axis.share(to - from).max(THINNEST);
                    @let x = axis.share(*from).min(100.0 - width);
                    rect.(parts::state_word(target)) x=(percent(x)) width=(percent(width))
                        y="10" height="12" rx="2" {
                        title { "from " (seconds(*from)) " to " (seconds(*to)) }
                    }
                }
            }
        }
    }
}

fn percent(share: f64) -> String {
    format!("{share:.1}%")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{kinds::KUSTOMIZATION, report::Span, testing::key};
    use std::time::Duration;

    #[test]
    fn a_bar_stays_on_the_axis_and_an_open_one_reaches_its_end() {
        let zero = Instant::now();
        let at = |millis| zero + Duration::from_millis(millis);
        let axis = Axis {
            started: at(1000),
            length: 500,
        };
        let bar = |from, to| Some(Bar { from, to });
        for (state, began, ended, expected) in [
            (State::Applied, Some(1100), Some(1300), bar(100, 300)),
            (State::Applied, Some(0), Some(9000), bar(0, 500)),
            (State::Applied, None, Some(1200), bar(200, 200)),
            (State::Applying, Some(1100), None, bar(100, 500)),
            (State::Applying, Some(1100), Some(1200), bar(100, 500)),
            (State::Pending, None, None, None),
        ] {
            let mut target = Target::new(&key(KUSTOMIZATION, "web"), state);
            target.span = Span {
                waited: None,
                began: began.map(at),
                ended: ended.map(at),
            };
            assert_eq!(axis.bar(&target), expected, "{state} {began:?} {ended:?}");
        }
    }

    #[test]
    fn a_wait_lasts_until_the_work_begins_or_to_the_end() {
        let started = Instant::now();
        let at = |millis| Some(started + Duration::from_millis(millis));
        let axis = Axis {
            started,
            length: 500,
        };
        let mut target = Target::new(&key(KUSTOMIZATION, "web"), State::Waiting);
        target.span.waited = at(100);
        assert_eq!(axis.wait(&target), Some(Bar { from: 100, to: 500 }));
        assert_eq!(axis.bar(&target), None);
        target.span.began = at(400);
        assert_eq!(axis.wait(&target), Some(Bar { from: 100, to: 400 }));
    }

    #[test]
    fn ticks_are_round_times() {
        let started = Instant::now();
        let ticks = |length| Axis { started, length }.ticks().collect::<Vec<_>>();
        assert_eq!(ticks(1), [0]);
        assert_eq!(ticks(740), [0, 200, 400, 600]);
        assert_eq!(ticks(1_800_000), [0, 500_000, 1_000_000, 1_500_000]);
    }
}
