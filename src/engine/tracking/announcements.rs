//! Telling the operator and the forge. To announce is to compare a verdict with what was last said,
//! so a failure that Flux mends turns green with no further code.

use crate::{
    api::{Outcome, PodCause, State},
    engine::{Action, Context, outcome::Findings},
    git::{Commit, Location, Medium, Revision},
    judge::{Forgotten, History, Judgement, Question, Selection, Verdict},
    model::{Key, Object, Revisions, View},
    report::{
        Id, Ids, Report, Target,
        news::{Audience, News, Place, RolloutNews, Step, Trigger},
    },
    route::Reach,
    support::limits,
};
use std::{sync::Arc, time::Instant};

/// How many causes each audience hears of one revision. The verdict has the last.
const CAUSES: usize = 3;

/// Whom a source's revisions are announced to.
pub struct Voice {
    about: Arc<About>,
    pub operator: Selection,
    forge: Option<Selection>,
}

/// A source, and where it fetched a revision.
struct About {
    source: Key,
    medium: Medium,
    location: Location,
    /// The git repository that the revision comes from.
    repository: Option<Location>,
}

impl Voice {
    /// `None` if the source is out of reach.
    pub fn of(source: &Object, reach: &Reach, view: &View) -> Option<Self> {
        if reach.followers(source, view).is_empty() {
            return None;
        }
        let selection = |scope| Selection {
            scope,
            only: Arc::default(),
            old_failures: reach.config.old_failures,
            paths: None,
        };
        let origin = source.origin.as_ref()?;
        Some(Self {
            about: Arc::new(About {
                source: source.key.clone(),
                medium: origin.medium,
                location: origin.location.clone(),
                repository: origin.repository().cloned(),
            }),
            operator: selection(Arc::default()),
            forge: reach.forge_scope(source).cloned().map(selection),
        })
    }
}

/// The commits of which there may be more to say, oldest first.
#[derive(Default)]
pub struct Announcements(Vec<Announcement>);

pub struct Announcement {
    pub question: Question,
    /// The commit, if the source has skipped it.
    skipped: Option<Commit>,
    /// As of the first news.
    about: Option<Arc<About>>,
    /// Its history entry.
    id: Id,
    trigger: Trigger,
    started: Instant,
    operator: Said,
    forge: Said,
    /// Why workloads do not run, as far as each audience has been told.
    causes: Vec<(Audience, Key, Arc<PodCause>)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Said {
    /// Whatever an earlier process has.
    Unknown,
    /// That it has started, or nothing, if the verdict is all that is wanted.
    Open,
    Failed,
    Timeout,
    /// The last word.
    All,
}

impl Announcements {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many the operator has yet to hear the end of.
    pub fn open(&self) -> usize {
        self.0.iter().filter(|it| it.operator == Said::Open).count()
    }

    /// The one that has this history entry of its own, and not a push's.
    pub fn with_entry(&self, id: Id) -> Option<&Announcement> {
        self.0
            .iter()
            .find(|it| it.id == id && it.trigger != Trigger::Notice && it.operator == Said::Open)
    }

    /// Says that the present revision is on its way.
    pub fn begin(
        &mut self,
        history: &History,
        id: Id,
        trigger: Trigger,
        voice: &Voice,
        cx: &mut Context,
    ) {
        let mut new = Announcement::new(Question::own(history.present()), id, cx.now);
        self.0.retain(|old| old.question != new.question);
        // To a forge, a commit that comes back or is built again is the same one.
        let commit = |revision| history.commit(revision, voice.about.medium);
        for old in self.0.iter_mut().filter(|old| old.skipped.is_none()) {
            if commit(old.question.revision) == commit(history.present()) {
                old.forge = Said::All;
            }
        }
        new.trigger = trigger;
        new.about = Some(voice.about.clone());
        let forge = voice.forge.as_ref().map(|_| Audience::Forge);
        for audience in [Audience::Operator].into_iter().chain(forge) {
            cx.actions
                .extend(new.news(audience, Step::Started, history).map(Action::News));
        }
        self.0.push(new);
    }

    /// Takes up a revision of which we do not know what a forge has been told.
    pub fn resume(&mut self, revision: Revisions, cx: &Context) {
        let question = Question::own(revision);
        match self.0.iter_mut().find(|old| old.question == question) {
            Some(old) => old.forge = Said::Unknown,
            None => self.0.push(Announcement {
                operator: Said::Unknown,
                forge: Said::Unknown,
                ..Announcement::new(question, cx.ids.next(), cx.now)
            }),
        }
    }

    /// The forge is to hear the verdict on this commit, whenever there is one.
    pub fn add_for_forge(&mut self, question: Question, commit: &Commit, id: Id, now: Instant) {
        let skipped = Some(commit.clone()).filter(|_| question.is_skipped);
        let is_twin = |old: &&mut Announcement| {
            old.skipped == skipped && (skipped.is_some() || old.question == question)
        };
        if let Some(twin) = self.0.iter_mut().find(is_twin) {
            twin.forge = Said::Open;
        } else if self.0.len() < limits::SKIPPED {
            self.0.push(Announcement {
                skipped,
                operator: Said::All,
                ..Announcement::new(question, id, now)
            });
        }
    }

    /// The operator hears that a later revision carries this one on. The forge gets that one's
    /// verdict.
    pub fn move_on(&mut self, forgotten: &Forgotten, cx: &mut Context) {
        for old in self
            .0
            .iter_mut()
            .filter(|it| it.question.revision == forgotten.revision)
        {
            if old.operator == Said::Open
                && let Some(about) = &old.about
            {
                let report = Report::new(old.id, Outcome::Merged, &about.location.path, Vec::new());
                let step = Step::Ended(report.between(old.started, cx.now));
                let news = old.news_of(
                    Audience::Operator,
                    step,
                    &forgotten.name,
                    None,
                    Place::Earlier,
                );
                cx.actions.extend(news.map(Action::News));
            }
            old.operator = Said::All;
            old.question = Question::skipped(forgotten.next);
            let in_git = match old.about.as_ref().map(|about| about.medium) {
                Some(Medium::Git) => Some(&forgotten.name),
                Some(Medium::Registry) => forgotten.built_from.as_ref(),
                None => Some(forgotten.built_from.as_ref().unwrap_or(&forgotten.name)),
            };
            old.skipped = old.skipped.take().or_else(|| in_git?.commit());
            if old.forge != Said::Open || old.skipped.is_none() {
                old.forge = Said::All;
            }
        }
    }

    /// Compares each verdict with what was last said.
    pub fn announce(
        &mut self,
        voice: &Voice,
        judgement: &Judgement,
        history: &History,
        verdict: &mut impl FnMut(Question, &Selection) -> Verdict,
        ids: &Ids,
        now: Instant,
    ) -> Vec<News> {
        let mut news = Vec::new();
        for announcement in &mut self.0 {
            announcement
                .about
                .get_or_insert_with(|| voice.about.clone());
            let audiences = [
                (Audience::Operator, Some(&voice.operator)),
                (Audience::Forge, voice.forge.as_ref()),
            ];
            for (audience, selection) in audiences {
                let said = *announcement.said(audience);
                let Some(selection) = selection.filter(|_| said != Said::All) else {
                    *announcement.said(audience) = Said::All;
                    continue;
                };
                let is_overdue = said == Said::Open && announcement.started + limits::FOLLOW <= now;
                let is_news = match (said, judgement.outcome(announcement.question, selection)) {
                    (Said::Unknown, _) => true,
                    (_, None) => is_overdue,
                    (_, Some(outcome)) => said != Said::Failed || outcome != Outcome::Failed,
                };
                if is_news {
                    let verdict = verdict(announcement.question, selection);
                    news.extend(
                        announcement.take(audience, &verdict, is_overdue, history, ids, now),
                    );
                } else if said == Said::Open
                    && announcement.skipped.is_none()
                    && judgement.has_causes(announcement.question.revision)
                {
                    let verdict = verdict(announcement.question, selection);
                    if let Some(target) = announcement.take_cause(audience, &verdict) {
                        news.extend(announcement.news(audience, Step::NotRunning(target), history));
                    }
                }
            }
        }
        self.0
            .retain(|it| it.operator != Said::All || it.forge != Said::All);
        self.0.shrink_to_fit();
        news
    }

    /// The source is gone. A forge hears that in another way.
    pub fn close(&mut self, history: &History, verdict: &Verdict, now: Instant) -> Vec<News> {
        let open = self.0.iter().filter(|it| it.operator == Said::Open);
        let ended = open.filter_map(|it| {
            let report = it.report(history, verdict, Outcome::Timeout, now)?;
            it.news(Audience::Operator, Step::Ended(report), history)
        });
        ended.collect()
    }

    /// When the next open revision has taken too long.
    pub fn deadline(&self) -> Option<Instant> {
        let open = self
            .0
            .iter()
            .filter(|it| [it.operator, it.forge].contains(&Said::Open));
        open.map(|it| it.started + limits::FOLLOW).min()
    }
}

impl Announcement {
    fn new(question: Question, id: Id, now: Instant) -> Self {
        Self {
            question,
            skipped: None,
            about: None,
            id,
            trigger: Trigger::Unannounced,
            started: now,
            operator: Said::Open,
            forge: Said::Open,
            causes: Vec::new(),
        }
    }

    /// Notes the first cause in an open verdict that is new to this audience, and returns that.
    fn take_cause(&mut self, audience: Audience, verdict: &Verdict) -> Option<Arc<Target>> {
        let told = self.causes.iter().filter(|(to, ..)| *to == audience);
        if told.clone().count() >= CAUSES {
            return None;
        }
        let outstanding = verdict
            .targets
            .iter()
            .filter(|it| it.state.is_outstanding());
        let mut causes = outstanding.filter_map(|target| Some((target, target.cause.as_ref()?)));
        let (target, cause) = causes.find(|(target, cause)| {
            !told
                .clone()
                .any(|(_, key, old)| *key == target.key && old.is_like(cause))
        })?;
        self.causes
            .push((audience, target.key.clone(), cause.clone()));
        Some(target.clone())
    }

    fn said(&mut self, audience: Audience) -> &mut Said {
        match audience {
            Audience::Operator => &mut self.operator,
            Audience::Forge => &mut self.forge,
        }
    }

    /// Notes what an audience is told of a verdict, and returns that.
    fn take(
        &mut self,
        audience: Audience,
        verdict: &Verdict,
        is_overdue: bool,
        history: &History,
        ids: &Ids,
        now: Instant,
    ) -> Option<News> {
        let before = *self.said(audience);
        if verdict.outcome.is_none() && !is_overdue {
            *self.said(audience) = if before == Said::Unknown {
                Said::Open
            } else {
                before
            };
            return self
                .news(audience, Step::Started, history)
                .filter(|_| before == Said::Unknown);
        }
        let was_red = matches!(before, Said::Failed | Said::Timeout);
        if was_red && audience == Audience::Operator {
            // The first outcome has closed its history entry.
            self.id = ids.next();
            self.trigger = Trigger::Unannounced;
        }
        let mut report = self.report(history, verdict, Outcome::Timeout, now)?;
        *self.said(audience) = match (verdict.outcome, report.outcome) {
            (_, Outcome::Failed) => Said::Failed,
            (None, _) => Said::Timeout,
            (Some(_), _) => Said::All,
        };
        // A commit that has failed stays red when another takes its place.
        let is_replaced = verdict.revision.as_ref() != history.name(self.question.revision);
        if was_red && (is_replaced || report.outcome == Outcome::Ignored) {
            return None;
        }
        let step = match (before, audience) {
            (Said::Unknown, Audience::Operator) => return None,
            (Said::Unknown, Audience::Forge) => {
                report.elapsed_ms = None;
                Step::Found(report)
            }
            _ => Step::Ended(report),
        };
        self.news(audience, step, history)
    }

    /// `open` is the outcome if something is still outstanding.
    pub fn report(
        &self,
        history: &History,
        verdict: &Verdict,
        open: Outcome,
        now: Instant,
    ) -> Option<Report> {
        let About {
            source, location, ..
        } = self.about.as_deref()?;
        let source = Target::new(source, State::Fetched).at(history.name(self.question.revision));
        let findings = Findings {
            targets: vec![source],
            verdicts: vec![verdict],
            only: &[],
        };
        Some(
            findings
                .report(self.id, &location.path, open)
                .between(self.started, now),
        )
    }

    fn news(&self, audience: Audience, step: Step, history: &History) -> Option<News> {
        let place = match &self.skipped {
            Some(commit) => Place::Skipped(commit.clone()),
            None if self.question.revision == history.present() => Place::Present,
            None => Place::Earlier,
        };
        let name = history.name(self.question.revision)?;
        let built_from = history.built_from(self.question.revision);
        self.news_of(audience, step, name, built_from, place)
    }

    fn news_of(
        &self,
        audience: Audience,
        step: Step,
        revision: &Revision,
        built_from: Option<&Revision>,
        place: Place,
    ) -> Option<News> {
        let about = self.about.as_deref()?;
        let location = match (audience, about.medium) {
            (Audience::Operator, _) => &about.location,
            (Audience::Forge, Medium::Registry) if built_from.is_none() => return None,
            (Audience::Forge, _) => about.repository.as_ref()?,
        };
        Some(News::Rollout(RolloutNews {
            id: self.id,
            trigger: self.trigger,
            audience,
            source: about.source.clone(),
            location: location.clone(),
            revision: revision.clone(),
            built_from: built_from.cloned(),
            place,
            step,
        }))
    }
}
