//! What a watch event on a source means: a new revision, or a source that is no longer the same.

use super::{
    Context,
    push::Pushes,
    requests::{Group, Heard},
    tracking::Trackers,
};
use crate::{
    api::Why,
    model::{Digest, Object, Phase},
    report::{Target, news::Trigger},
};

pub fn observe(
    old: Option<&Object>,
    source: &Object,
    heard: Heard,
    pushes: &mut Pushes,
    trackers: &mut Trackers,
    cx: &mut Context,
) {
    let key = &source.key;
    if source.leaving {
        return give_up(&Target::not_found(key), pushes, trackers, cx);
    }
    if let Some(old) = old.filter(|old| !has_same_aim(old, source)) {
        let why = Why::new("SourceChanged", "now follows another URL or ref");
        pushes.give_up_on(&Target::skipped(key, why), cx);
        cx.memories.forget(key);
        trackers.abandon(old, cx);
    } else if source.suspended {
        pushes.give_up_on(&Target::suspended(key), cx);
    }

    let push = pushes.newest_fetching(key);
    let trigger = match push {
        Some(_) => Trigger::Notice,
        None if cx.catch_up.awaits(key) => Trigger::CatchUp,
        None => Trigger::Unannounced,
    };
    let is_new = trackers.take_revision(old, source, trigger, push, cx);
    if is_new && trigger == Trigger::CatchUp {
        // The push that we missed would have had these asked.
        for listed in cx.reach.listed_beside(source, cx.view) {
            if cx
                .view
                .get(&listed)
                .is_some_and(|it| it.input(key).is_some())
            {
                trackers.owe_request(key, &listed, cx.now);
            } else {
                cx.requests
                    .ask_debounced(&listed, Group::Of(Digest::of(key)), cx.now);
            }
        }
    }
    pushes.observe_source(source, heard, trackers, cx);
    if heard.is_answer() || is_new {
        cx.catch_up.forget(key);
    }

    // A source that includes another fetches from its own git server, and gets the same patience as
    // one that was pushed to.
    if let Phase::Failed(failure) = &source.phase
        && heard.is_answer()
        && source.is_includer()
        && push.is_none()
        && trackers.waits_for(source, cx.view)
    {
        cx.memories
            .of(key)
            .refetch(key, failure.retry, cx.requests, cx.now);
    }
}

/// The source will deploy nothing more that was pushed before now.
pub fn give_up(source: &Target, pushes: &mut Pushes, trackers: &mut Trackers, cx: &mut Context) {
    pushes.give_up_on(source, cx);
    trackers.close(source, cx);
    cx.memories.forget(&source.key);
}

/// Whether earlier pushes could not have reached the source as it is now.
pub fn is_newly_reachable(old: Option<&Object>, source: &Object) -> bool {
    let is_same = |old: &Object| has_same_aim(old, source) && old.suspended == source.suspended;
    source.origin.is_some() && !old.is_some_and(is_same)
}

fn has_same_aim(one: &Object, other: &Object) -> bool {
    let origins = one.origin.as_ref().zip(other.origin.as_ref());
    origins.is_some_and(|(one, other)| one.has_same_aim(other))
}
