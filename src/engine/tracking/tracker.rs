//! One judge, and those who hear its verdicts.

use super::{
    announcements::{Announcements, Voice},
    listed::Listed,
    readings::{Delivery, Reader, Readings},
    unsent::UnsentCommits,
    writer::Writer,
};
use crate::{
    api::{Outcome, Why},
    config::Scope,
    engine::{Action, Context, context::Seen, requests::Group},
    judge::{Facts, Judge, Judgement, Question, Selection, Targets, Verdict, Wish},
    model::{Digest, Key, Object},
    report::{
        Id, Report, Target,
        news::{News, Trigger},
    },
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// A step costs a look at every object, so with many we pause between steps: this long for each
/// object and verdict. That keeps steps to a few hundredths of the time.
const PAUSE_PER_OBJECT: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub struct Tracker {
    pub judge: Judge,
    /// `None` if it follows listed objects, and only for the push that reads it.
    pub source: Option<Key>,
    pub readings: Readings,
    pub announcements: Announcements,
    pub listed: Listed,
    pub unsent: UnsentCommits,
    pub writer: Writer,
    /// As of the last step.
    pub outsiders: Vec<Key>,
    /// The end of the pause after the last step.
    paused_until: Option<Instant>,
}

impl Tracker {
    pub fn new(judge: Judge, source: Option<&Key>) -> Self {
        Self {
            judge,
            source: source.cloned(),
            readings: Readings::default(),
            announcements: Announcements::default(),
            listed: Listed::default(),
            unsent: UnsentCommits::default(),
            writer: Writer::default(),
            outsiders: Vec::new(),
            paused_until: None,
        }
    }

    pub fn earliest_step(&self, now: Instant) -> Instant {
        self.paused_until.map_or(now, |end| end.max(now))
    }

    /// Whether the source may have a revision that a lagging watch has yet to show.
    pub fn expects_a_revision(&self, cx: &Context) -> bool {
        self.source
            .as_ref()
            .is_some_and(|source| cx.requests.is_open(source))
    }

    /// `next`: when it would take its next step.
    pub fn is_needless(&self, next: Option<Instant>) -> bool {
        let is_at_rest = next.is_none()
            && self.judge.is_blank()
            && self.announcements.is_empty()
            && self.unsent.is_empty()
            && self.writer.is_idle();
        self.readings.is_empty() && (self.source.is_none() || is_at_rest)
    }

    pub fn resume_announcements(&mut self, source: &Object, cx: &Context) {
        self.unsent.resume(source, cx);
        let history = self.judge.history();
        let revisions = self.judge.held() | history.present();
        for (_, revision) in history.iter().filter(|(_, bit)| bit.meets(revisions)) {
            self.announcements.resume(revision, cx);
        }
    }

    pub fn take_revision(
        &mut self,
        source: &Object,
        trigger: Trigger,
        push: Option<Id>,
        cx: &mut Context,
    ) {
        // A mirror can go back, and what Flux then applies says nothing of the later commits.
        if let Some(new) = source.output.as_ref().and_then(|output| output.commit())
            && let Some(memory) = cx.memories.get(&source.key)
        {
            let revisions = self.judge.history().iter();
            let later = revisions.filter(|(name, _)| {
                name.commit()
                    .is_some_and(|old| memory.lineage.is_earlier(&new, &old))
            });
            self.judge.abandon(later.map(|(_, bit)| bit).collect());
        }
        let forgotten = self.judge.take_revision(source, cx.view, cx.now);
        let voice = Voice::of(source, cx.reach, cx.view);
        for forgotten in forgotten {
            self.readings.move_on(&forgotten);
            self.announcements.move_on(&forgotten, cx);
        }
        let history = self.judge.history();
        if let Some(voice) = voice {
            let id = push.unwrap_or_else(|| cx.ids.next());
            self.announcements.begin(history, id, trigger, &voice, cx);
        }
    }

    /// Returns what the other waiters with this question have been told so far.
    pub fn attach(
        &mut self,
        reader: Reader,
        question: Question,
        selection: &Selection,
        now: Instant,
    ) -> Option<Arc<[Arc<Target>]>> {
        if !self.readings.has(question.revision) {
            self.judge.doubt(question.revision, now);
        }
        self.readings.add(reader, question, selection)
    }

    /// Has what has failed for this question try again.
    pub fn retry(&mut self, question: Question, selection: &Selection, cx: &mut Context) {
        let facts = Facts {
            view: cx.view,
            scopes: std::slice::from_ref(&selection.scope),
            now: cx.now,
        };
        let group = Group::Of(Digest::of(&self.source));
        for key in self.judge.retry(question.revision, selection, facts) {
            cx.requests.ask_to_retry(&key, group, cx.now);
        }
    }

    /// The scopes of all for whom the revisions are followed.
    fn scopes(&self, seen: &Seen) -> Vec<Arc<Scope>> {
        let source = self.source.as_ref().and_then(|key| seen.view.get(key));
        let mut scopes = source
            .map(|it| seen.reach.followers(it, seen.view))
            .unwrap_or_default();
        for scope in self.readings.scopes() {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        scopes
    }

    /// Returns what the pushes are to hear, and when to take the next step if no event comes.
    pub fn step(&mut self, cx: &mut Context) -> (Vec<Delivery>, Option<Instant>) {
        let (view, now) = (cx.view, cx.now);
        let scopes = self.scopes(&cx.seen());
        let survey = self.judge.survey(Facts {
            view,
            scopes: &scopes,
            now,
        });
        let was_held = self.judge.held();
        let (wishes, next) = self.judge.step(&survey, &cx.seen());
        self.outsiders = survey.outsiders().cloned().collect();
        let mut next = vec![next, self.carry_out(wishes, cx)];
        let present = self.judge.history().present();
        // As when a user of the source is resumed.
        if (self.judge.held() - was_held).meets(present) {
            self.announcements.resume(present, cx);
        }

        let judgement = Judgement::new(&self.judge, &survey);
        let source = self.source.as_ref().and_then(|key| view.get(key));
        if let Some(source) = source.filter(|it| it.output.is_some()) {
            let has_forge = cx.reach.forge_scope(source).is_some();
            let left = self.unsent.observe(source, has_forge);
            if !scopes.is_empty() {
                let unsent = self.unsent.for_record(source, self.judge.history());
                next.push(self.writer.poll(&judgement, unsent, source, cx));
            }
            let news = self
                .unsent
                .news(source, self.writer.is_worth_waiting_for(now));
            cx.actions.extend(
                left.into_iter()
                    .chain(news)
                    .map(News::Forge)
                    .map(Action::News),
            );
        }
        let awaits_record = source.is_some() && self.writer.is_worth_waiting_for(now);

        let verdicts = self.readings.len() + self.announcements.open();
        let mut targets = Targets::default();
        let seen = cx.seen();
        let mut verdict = |question, selection: &Selection| {
            let mut verdict = judgement.verdict(question, selection, &seen, &mut targets);
            if verdict.is_unrecorded && awaits_record {
                verdict.outcome = None;
            }
            verdict
        };
        let deliveries = self.readings.deliver(&mut verdict);
        let mut news = Vec::new();
        if let Some(voice) = source.and_then(|source| Voice::of(source, cx.reach, view)) {
            let history = self.judge.history();
            news =
                self.announcements
                    .announce(&voice, &judgement, history, &mut verdict, cx.ids, now);
            next.push(self.announcements.deadline());
        } else {
            self.announcements = Announcements::default();
        }
        cx.actions.extend(news.into_iter().map(Action::News));

        let work = u32::try_from(survey.size() * verdicts.max(1)).unwrap_or(u32::MAX);
        let pause = PAUSE_PER_OBJECT.saturating_mul(work).min(LONGEST_PAUSE);
        self.paused_until = (pause >= Duration::from_millis(2)).then(|| now + pause);
        (
            deliveries,
            next.into_iter().flatten().filter(|time| *time > now).min(),
        )
    }

    /// Returns when a listed object is next due.
    fn carry_out(&mut self, wishes: Vec<Wish>, cx: &mut Context) -> Option<Instant> {
        let group = Group::Of(Digest::of(&self.source));
        for wish in wishes {
            match wish {
                Wish::Ask(key) => {
                    cx.requests.ask_now(&key, group, cx.now);
                    self.listed.remove(&key);
                }
                Wish::ListChildren(key) => cx.lists.want(&key, group, cx.view, cx.now),
                Wish::ListPods {
                    workload,
                    others_are_at_rest,
                } => {
                    if let Some(object) = cx.view.get(&workload) {
                        cx.workloads.want_pods(object, others_are_at_rest, cx.now);
                    }
                }
            }
        }
        self.listed.poll(&self.judge, group, cx)
    }

    /// The source is gone, so nothing that is open can become live.
    pub fn close(&mut self, why: Option<Why>, cx: &mut Context) -> Vec<Delivery> {
        let verdict = || Verdict {
            outcome: Some(Outcome::Ignored),
            why: why.clone(),
            ..Verdict::default()
        };
        let news = self
            .announcements
            .close(self.judge.history(), &verdict(), cx.now);
        cx.actions.extend(news.into_iter().map(Action::News));
        self.readings.deliver(&mut |_, _| verdict())
    }

    /// Where the revision that has this history entry of its own stands.
    pub fn report(&self, id: Id, seen: &Seen) -> Option<Report> {
        let announcement = self.announcements.with_entry(id)?;
        let source = seen.view.get(self.source.as_ref()?)?;
        let voice = Voice::of(source, seen.reach, seen.view)?;
        let scopes = self.scopes(seen);
        let survey = self.judge.survey(Facts {
            view: seen.view,
            scopes: &scopes,
            now: seen.now,
        });
        let judgement = Judgement::new(&self.judge, &survey);
        let verdict = judgement.verdict(
            announcement.question,
            &voice.operator,
            seen,
            &mut Targets::default(),
        );
        announcement.report(self.judge.history(), &verdict, Outcome::Accepted, seen.now)
    }
}
