//! The places that an outcome goes. None can delay the engine: what needs I/O has a bounded queue.

pub mod events;
pub mod history;
pub mod log;
pub mod metrics;
pub mod statuses;

use crate::{
    api::Outcome,
    config::Config,
    model::View,
    report::news::{Audience, News, RolloutNews, Step, Trigger},
};
use events::Events;
use history::History;
use metrics::Metrics;
use statuses::CommitStatuses;
use std::{sync::Arc, time::Instant};

pub struct Sinks {
    pub history: History,
    pub events: Events,
    pub metrics: Arc<Metrics>,
    pub statuses: Arc<CommitStatuses>,
}

impl Sinks {
    pub fn take(&mut self, news: News, view: &View, config: &Config, now: Instant) {
        match news {
            News::Push { report, unfetched } => {
                self.metrics.count_push(&report);
                if matches!(report.outcome, Outcome::Failed | Outcome::Timeout) {
                    for source in &unfetched {
                        self.events.record(source, &report, view, now);
                    }
                }
                log::outcome(&report);
                self.history.conclude(report);
            }
            News::Rollout(news) if news.audience == Audience::Forge => {
                self.statuses.take(&news, config);
            }
            News::Forge(news) => self.statuses.take_forge_news(news, config),
            News::Rollout(news) => self.take_rollout(news, view, now),
        }
    }

    fn take_rollout(&mut self, news: RolloutNews, view: &View, now: Instant) {
        match &news.step {
            Step::Ended(report) => self.events.record(&news.source, report, view, now),
            Step::NotRunning(workload) => {
                self.events.record_cause(&news, workload, view, now);
                log::cause(&news, workload);
            }
            Step::Started | Step::Found(_) => {}
        }
        // Its push has the entry, the log line and the count.
        if news.trigger == Trigger::Notice {
            return;
        }
        self.history.begin_rollout(&news);
        if let Step::Ended(report) = news.step {
            self.metrics.count_outcome(report.outcome);
            log::outcome(&report);
            self.history.conclude(report);
        }
    }
}
