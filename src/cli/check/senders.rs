//! Each sender's keys, what it reaches, and what its scope hides from it.

use super::findings::{ok, table, warning};
use crate::{
    config::{Config, Keys, Scope},
    model::{Key, View},
    route::{
        Plan, Repository,
        mapping::{self, Row},
    },
};
use std::{collections::BTreeSet, mem::take};

/// How many sources with hidden appliers are named for one sender.
const NAMED: usize = 5;

pub struct Sender<'a> {
    name: &'a str,
    is_limited: bool,
    /// The repositories for which its pushes get something asked.
    reach: Vec<(Repository<'a>, Plan)>,
}

pub fn check_keys(keys: &Keys, config: &Config) {
    for key in keys {
        let name = &key.name;
        let sender = &key.sender;
        if config.scope(sender).is_none() {
            warning(&format!(
                "key {name} does not count: sender {sender} is not in the config's `senders`"
            ));
        } else if let Some(weakness) = key.weakness() {
            warning(&weakness);
        } else if config.scope(sender).is_some_and(|scope| scope.is_limited()) {
            ok(&format!("key {name}: sender {sender}, with limits"));
        } else {
            ok(&format!("key {name}: sender {sender}, with no limits"));
        }
    }
    for sender in config.senders.iter().flat_map(|senders| senders.keys()) {
        if keys.iter().all(|key| *key.sender != **sender) {
            warning(&format!("sender {sender} has no key"));
        }
    }
}

pub fn check<'a>(
    config: &'a Config,
    keys: &'a Keys,
    rows: &[Row<'a>],
    view: &View,
) -> Vec<Sender<'a>> {
    let names: BTreeSet<&str> = match &config.senders {
        Some(senders) => senders.keys().map(String::as_str).collect(),
        None => keys.iter().map(|key| &*key.sender).collect(),
    };
    let mut senders = Vec::new();
    for name in names {
        let scope = config.scope(name).unwrap_or_default();
        let reach = reach(&scope, rows, config, view);
        if reach.is_empty() && config.senders.is_some() {
            warning(&format!(
                "sender {name} reaches no source that can be asked: compare its scope with the table"
            ));
        }
        let sender = Sender {
            name,
            is_limited: scope.is_limited(),
            reach,
        };
        warn_of_hidden_appliers(&sender, &scope, view);
        senders.push(sender);
    }
    senders
}

fn reach<'a>(
    scope: &Scope,
    rows: &[Row<'a>],
    config: &Config,
    view: &View,
) -> Vec<(Repository<'a>, Plan)> {
    let mut reach = Vec::new();
    for row in rows {
        // Routing a name that leads nowhere searches all others for a hint, which is slow.
        let mut objects = row.plan.asked().filter_map(|key| view.get(key));
        if !objects.any(|object| scope.covers(object, view)) {
            continue;
        }
        let plan = mapping::plan(row.repository, scope, config, view);
        if plan.asked().next().is_some() {
            reach.push((row.repository, plan));
        }
    }
    reach
}

fn warn_of_hidden_appliers(sender: &Sender, scope: &Scope, view: &View) {
    let name = sender.name;
    let sources = sender.reach.iter().flat_map(|(_, plan)| &plan.sources);
    let sources: BTreeSet<&Key> = sources.map(|(key, _)| key).collect();
    let mut gaps = sources
        .into_iter()
        .filter_map(|source| gap(source, scope, view));
    for gap in gaps.by_ref().take(NAMED) {
        warning(&format!("sender {name} {gap}"));
    }
    let more = gaps.count();
    if more > 0 {
        let more = mapping::counted(more, "more source");
        warning(&format!("sender {name} has the same gap at {more}"));
    }
}

/// Says what of a source's appliers lies outside a scope, if any does.
fn gap(source: &Key, scope: &Scope, view: &View) -> Option<String> {
    let appliers = appliers(source, view);
    let mut hidden: Vec<&str> = appliers.iter().map(|key| key.namespace()).collect();
    hidden.retain(|namespace| !scope.has_namespace(namespace));
    let seen = match appliers.len() - hidden.len() {
        _ if hidden.is_empty() => return None,
        0 => "nothing that applies".to_owned(),
        seen => format!("only {seen} of the {} objects that apply", appliers.len()),
    };
    hidden.sort_unstable();
    hidden.dedup();
    Some(format!(
        "sees {seen} {source}, so it is not told of failures in {}: add that to its `namespaces`",
        hidden.join(", ")
    ))
}

/// The objects that apply a source, directly or by way of other sources such as a chart.
fn appliers<'a>(source: &'a Key, view: &'a View) -> Vec<&'a Key> {
    let mut appliers = Vec::new();
    let mut seen = BTreeSet::new();
    let mut todo = vec![source];
    while let Some(key) = todo.pop() {
        if !seen.insert(key) {
            continue;
        }
        if key.kind.role.is_source() {
            let next = view.users(key).chain(view.children(key));
            todo.extend(next.map(|object| &object.key));
        } else {
            appliers.push(key);
        }
    }
    appliers
}

pub fn print(senders: &[Sender], rows: &[Row]) {
    let everything: usize = rows.iter().map(|row| row.plan.asked().count()).sum();
    // Such a row, as of a suspended source, may lie outside a scope.
    let has_idle_row = rows.iter().any(|row| row.plan.asked().next().is_none());
    let mut lines = Vec::new();
    for sender in senders {
        let mut reached = Vec::new();
        for (repository, plan) in &sender.reach {
            reached.extend(plan.asked().map(|key| format!("{repository}: {key}")));
        }
        if reached.is_empty() {
            reached.push("nothing".into());
        } else if reached.len() == everything && !(sender.is_limited && has_idle_row) {
            reached = vec!["all of the above".into()];
        }
        // Only a sender's first line has its name.
        let mut name = sender.name.to_owned();
        lines.extend(reached.into_iter().map(|line| [take(&mut name), line]));
    }
    if !lines.is_empty() {
        table(["SENDER", "REACHES"], &lines);
    }
}
