//! What a watch event on a source means: a new revision, or a source that is no longer the same.

use super::{
    Context, push::Pushes, requests::Group, rollout::Event, rollouts::Rollouts, since::Since,
};
use crate::{
    api::Why,
    model::{Digest, Object, Origin, Time},
    report::{Target, news::Trigger},
};

/// Notes what the source has shown, before the rollouts see the event. `written`: when the cluster
/// says that its artifact was.
pub fn remember(
    event: &Event,
    written: Option<Time>,
    pushes: &mut Pushes,
    rollouts: &mut Rollouts,
    cx: &mut Context,
) {
    let source = event.object;
    let key = &source.key;
    if event.old.is_some_and(|old| aim(old) != aim(source)) {
        let why = Why::new("SourceChanged", "now follows another URL or ref");
        give_up(&Target::skipped(key, why), pushes, rollouts, cx);
    } else if source.leaving {
        give_up(&Target::not_found(key), pushes, rollouts, cx);
    } else if source.suspended {
        pushes.give_up_on(&Target::suspended(key), cx);
    }

    if !event.is_new_output() {
        if let Some(time) = event.heard.newer_than
            && pushes.newest_fetching(key).is_some()
        {
            cx.memories.of(key).still_old = Some(time);
        }
        return;
    }
    let Some(revision) = &source.output else {
        return;
    };
    let from = event.old.map(|old| cx.memories.since(old));
    let memory = cx.memories.of(key);
    let since = Since::seen(cx.time, written, memory.still_old.take());
    if let (Some(old), Some(from)) = (event.old.and_then(|old| old.output.as_ref()), from) {
        memory.lineage.leave(old, from, since);
    }
    memory.lineage.present = Some(since);
    memory.announced = None;

    // A mirror can go back, and what Flux then applies says nothing of the later commit.
    rollouts.halt(key, cx.now, |graph| {
        let went_back = memory
            .lineage
            .is_earlier(&revision.commit()?, &graph.revision()?.commit()?);
        let message = format!("{key} has gone back to {}", revision.short());
        went_back.then(|| Why::new("SourceChanged", message))
    });
}

/// The source will deploy nothing more that was pushed before now.
pub fn give_up(source: &Target, pushes: &mut Pushes, rollouts: &mut Rollouts, cx: &mut Context) {
    pushes.give_up_on(source, cx);
    rollouts.halt(&source.key, cx.now, |_| source.blame());
    cx.memories.forget(&source.key);
}

/// Begins the rollout of a source's new revision, whoever caused it.
pub fn follow_revision(
    source: &Object,
    pushes: &Pushes,
    rollouts: &mut Rollouts,
    cx: &mut Context,
) {
    let key = &source.key;
    let push = pushes.newest_fetching(key);
    let trigger = match push {
        Some(_) => Trigger::Notice,
        None if cx.catch_up.has_asked(key) => Trigger::CatchUp,
        None => Trigger::Unannounced,
    };
    let Some(rollout) = rollouts.begin(source, trigger, push, cx) else {
        return;
    };
    if trigger == Trigger::CatchUp {
        // The push that we missed would have had these asked.
        for listed in cx.reach.listed_beside(source, cx.view) {
            if !rollouts.mark_listed(rollout, &listed, cx.now) {
                cx.requests
                    .ask_debounced(&listed, Group::Of(Digest::of(key)), cx.now);
            }
        }
    }
}

/// Whether earlier pushes could not have reached the source as it is now.
pub fn is_newly_reachable(event: &Event) -> bool {
    let source = event.object;
    let is_same = |old: &Object| aim(old) == aim(source) && old.suspended == source.suspended;
    source.origin.is_some() && !event.old.is_some_and(is_same)
}

/// What decides which pushes reach a source.
fn aim(source: &Object) -> Option<impl PartialEq> {
    let Origin {
        location, follows, ..
    } = source.origin.as_deref()?;
    Some((location, follows))
}
