//! The commits whose forge may not show their verdict. The record lists them, so that a new process
//! need look at no others. A process takes a commit off that list only when it has seen to it.

use crate::{
    api::OldFailures,
    engine::Context,
    git::{Commit, Medium},
    judge::History,
    model::{Object, Revisions, Unsent},
    report::news::{Behind, ForgeNews, LeftOver},
    support::limits,
};

#[derive(Default)]
pub struct UnsentCommits {
    /// Oldest first.
    commits: Vec<(Unsent, Stage)>,
    /// The record's list as of the last step.
    seen: Vec<Unsent>,
    /// Whether a forge took the source's statuses then.
    has_forge: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Another process has put it into the record, and our statuses have yet to hear of it.
    LeftOver,
    Unrecorded,
    Recorded,
}

impl UnsentCommits {
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }

    /// At the start: the source may have moved on from the record's last revision since. A failure
    /// is in the record's entries before it is on the list.
    pub fn resume(&mut self, source: &Object, cx: &Context) {
        self.take_record(source);
        if let Some(commit) = last_on_record(source) {
            let has_failed = false;
            self.add(Unsent { commit, has_failed }, Stage::LeftOver);
        }
        let failed = failed_on_record(source, cx);
        for (unsent, _) in &mut self.commits {
            unsent.has_failed |= failed.contains(&unsent.commit);
        }
    }

    /// Takes the list as our statuses have it now. Returns whether it has a new commit.
    pub fn set(&mut self, commits: Vec<Unsent>) -> bool {
        self.commits.retain_mut(|(old, stage)| {
            let new = commits.iter().find(|new| new.commit == old.commit);
            if let Some(new) = new.filter(|_| *stage != Stage::LeftOver) {
                old.has_failed = new.has_failed;
            }
            new.is_some() || *stage == Stage::LeftOver
        });
        let kept = self.commits.len();
        for unsent in commits {
            self.add(unsent, Stage::Unrecorded);
        }
        self.commits.shrink_to_fit();
        self.commits.len() > kept
    }

    /// Begins a step. Returns the news that the source has no forge any more, if that is so.
    pub fn observe(&mut self, source: &Object, has_forge: bool) -> Option<ForgeNews> {
        if has_forge {
            self.has_forge = true;
            self.take_record(source);
            return None;
        }
        let had_forge = std::mem::take(self).has_forge;
        had_forge.then(|| ForgeNews::Left(source.key.clone()))
    }

    /// What the record should list. Every process looks at the present commit, so it needs a place
    /// only to say that it has failed.
    pub fn for_record(&self, source: &Object, history: &History) -> Vec<Unsent> {
        let Some(origin) = source.origin.as_ref().filter(|_| self.has_forge) else {
            return listed(source).to_vec();
        };
        let present = history.commit(history.present(), origin.medium);
        let commits = self.commits.iter().map(|(unsent, _)| unsent);
        let needed = commits.filter(|it| it.has_failed || Some(&it.commit) != present.as_ref());
        needed.take(limits::SKIPPED).cloned().collect()
    }

    /// `awaits_record`: a write of the record is coming, and is worth waiting for.
    pub fn news(&mut self, source: &Object, awaits_record: bool) -> Vec<ForgeNews> {
        let Some(location) = source.origin.as_ref().and_then(|it| it.repository()) else {
            return Vec::new();
        };
        let is_recorded = |commit: &Commit| {
            last_on_record(source).as_ref() == Some(commit)
                || listed(source).iter().any(|it| it.commit == *commit)
        };
        let mut news = Vec::new();
        for (unsent, stage) in &mut self.commits {
            news.push(match stage {
                Stage::LeftOver => ForgeNews::LeftOver(Box::new(LeftOver {
                    source: source.key.clone(),
                    location: location.clone(),
                    unsent: unsent.clone(),
                })),
                Stage::Unrecorded if !awaits_record || is_recorded(&unsent.commit) => {
                    ForgeNews::Recorded(source.key.clone(), unsent.commit.clone())
                }
                Stage::Unrecorded | Stage::Recorded => continue,
            });
            *stage = Stage::Recorded;
        }
        news
    }

    /// Takes up the commits that are new on the record's list.
    fn take_record(&mut self, source: &Object) {
        let seen = std::mem::replace(&mut self.seen, listed(source).to_vec());
        for unsent in listed(source).iter().filter(|it| !seen.contains(it)) {
            self.add(unsent.clone(), Stage::LeftOver);
        }
    }

    fn add(&mut self, new: Unsent, stage: Stage) {
        if self.commits.iter().all(|(old, _)| old.commit != new.commit) {
            self.commits.push((new, stage));
        }
    }
}

fn listed(source: &Object) -> &[Unsent] {
    source.record().map_or(&[], |record| &record.unsent)
}

fn last_on_record(source: &Object) -> Option<Commit> {
    commit_at(source, source.record()?.revisions.len().checked_sub(1)?)
}

/// The commits that an object which counts for the forge has failed for good.
fn failed_on_record(source: &Object, cx: &Context) -> Vec<Commit> {
    let Some((record, scope)) = source.record().zip(cx.reach.forge_scope(source)) else {
        return Vec::new();
    };
    let mut revisions = Revisions::NONE;
    for (key, entry) in &record.entries {
        let failed = entry.failed.as_ref().filter(|failed| failed.is_final);
        if let Some(failed) = failed.filter(|_| scope.has_namespace(key.namespace())) {
            revisions |= match cx.reach.config.old_failures {
                OldFailures::Fail => entry.holds,
                OldFailures::Warn => entry.holds & failed.since,
            };
        }
    }
    let places = (revisions - record.found).places();
    places
        .filter_map(|place| commit_at(source, place))
        .collect()
}

fn commit_at(source: &Object, place: usize) -> Option<Commit> {
    let record = source.record()?;
    match source.origin.as_ref()?.medium {
        Medium::Git => record.revisions.get(place)?.commit(),
        Medium::Registry => record.built_from.get(&place)?.commit(),
    }
}

/// The sources of the same ref that are at one of this one's earlier revisions. An earlier process
/// has waited for them, or would have.
pub fn behind(source: &Object, history: &History, cx: &Context) -> Option<ForgeNews> {
    let origin = source.origin.as_ref()?;
    let repository = |it: &Object| {
        let location = it.origin.as_ref()?.repository()?;
        Some(cx.reach.forge(it)?.name_of(location))
    };
    let ours = repository(source)?;
    let is_behind = |other: &&Object| {
        let its = other
            .output
            .as_ref()
            .and_then(|it| history.find_revision(it));
        its.is_some_and(|its| its != history.present() && !history.is_abandoned(its))
            && other
                .origin
                .as_ref()
                .is_some_and(|it| it.follows == origin.follows)
            && repository(other).as_ref() == Some(&ours)
    };
    let others = cx.view.sources_at(&origin.location.path).filter(is_behind);
    let behind = Behind {
        source: source.key.clone(),
        location: origin.repository()?.clone(),
        commit: history.commit(history.present(), origin.medium)?,
        others: others.map(|other| other.key.clone()).collect(),
    };
    (!behind.others.is_empty()).then(|| ForgeNews::Behind(Box::new(behind)))
}
