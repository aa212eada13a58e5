//! The commits whose forge may not show their verdict. The record lists them, so that a new process
//! need look at no others. It leaves out the present commit, which every process looks at.

use crate::{
    engine::Context,
    git::{Commit, Medium},
    judge::History,
    model::{Key, Object, Record},
    report::news::{Behind, ForgeNews},
    support::limits,
};

#[derive(Default)]
pub struct Unsent {
    /// Oldest first.
    commits: Vec<(Commit, Stage)>,
    /// Whether a forge took the source's statuses at the last step.
    has_forge: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// It is from the record, and this process has yet to take it up.
    Inherited,
    Unrecorded,
    Recorded,
}

impl Unsent {
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }

    /// Takes over what an earlier process has left.
    pub fn inherit(&mut self, source: &Object) {
        for commit in on_record(source) {
            if self.stage(&commit).is_none() {
                self.commits.push((commit, Stage::Inherited));
            }
        }
    }

    /// Takes the list as the statuses have it now. Returns whether it has a new commit.
    pub fn set(&mut self, commits: Vec<Commit>) -> bool {
        let has_new = commits.iter().any(|commit| self.stage(commit).is_none());
        let mut kept = self.commits.clone();
        kept.retain(|(commit, stage)| *stage == Stage::Inherited || commits.contains(commit));
        for commit in commits {
            if self.stage(&commit).is_none() {
                kept.push((commit, Stage::Unrecorded));
            }
        }
        kept.shrink_to_fit();
        self.commits = kept;
        has_new
    }

    /// Returns the news that the source has no forge any more, if that is so.
    pub fn note_forge(&mut self, source: &Key, has_forge: bool) -> Option<ForgeNews> {
        let had_forge = std::mem::replace(&mut self.has_forge, has_forge);
        if has_forge {
            return None;
        }
        self.commits = Vec::new();
        had_forge.then(|| ForgeNews::Left(source.clone()))
    }

    /// What the record should list.
    pub fn for_record(&self, history: &History, medium: Medium) -> Vec<Commit> {
        let present = history.commit(history.present(), medium);
        let commits = self.commits.iter().map(|(commit, _)| commit);
        let earlier = commits.filter(|commit| Some(*commit) != present.as_ref());
        earlier.take(limits::SKIPPED).cloned().collect()
    }

    /// `awaits_record`: a write of the record is coming, and is worth waiting for.
    pub fn news(&mut self, source: &Object, awaits_record: bool) -> Vec<ForgeNews> {
        let recorded = on_record(source);
        let mut news = Vec::new();
        for (commit, stage) in &mut self.commits {
            let (key, commit) = (source.key.clone(), commit.clone());
            match stage {
                Stage::Inherited => news.push(ForgeNews::Inherited(key, commit)),
                Stage::Unrecorded if !awaits_record || recorded.contains(&commit) => {
                    news.push(ForgeNews::Recorded(key, commit));
                }
                Stage::Unrecorded | Stage::Recorded => continue,
            }
            *stage = Stage::Recorded;
        }
        news
    }

    fn stage(&self, commit: &Commit) -> Option<Stage> {
        let found = self.commits.iter().find(|(known, _)| known == commit);
        found.map(|(_, stage)| *stage)
    }
}

/// The commits that a new process would look at, even if the source moved on before it starts.
fn on_record(source: &Object) -> Vec<Commit> {
    let Some((record, origin)) = source.record().zip(source.origin.as_ref()) else {
        return Vec::new();
    };
    let last = last_commit(record, origin.medium);
    record.unsent.iter().cloned().chain(last).collect()
}

fn last_commit(record: &Record, medium: Medium) -> Option<Commit> {
    let place = record.revisions.len().checked_sub(1)?;
    match medium {
        Medium::Git => record.revisions[place].commit(),
        Medium::Registry => record.built_from.get(&place)?.commit(),
    }
}

/// The sources of the same ref that are at one of this one's earlier revisions. An earlier process
/// has waited for them, or would have.
pub fn behind(source: &Object, history: &History, cx: &Context) -> Option<ForgeNews> {
    let origin = source.origin.as_ref()?;
    let repository = |it: &Object| {
        let location = it.origin.as_ref()?.repository()?;
        let forge = cx
            .reach
            .config
            .statuses
            .forge_of(location, it.key.namespace())?;
        Some(forge.name_of(location))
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
