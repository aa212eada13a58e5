//! At rest, every way of asking about a commit must give the same answer.

use crate::{
    judge::{Fault, Finding},
    lab::pause,
    replica::Replica,
    script::Stop,
    witness::{Question, Witness},
};
use serde_json::Value;
use std::time::{Duration, Instant};

/// How long `status` may say that a commit is on its way, and the forge lag behind.
const PATIENCE: Duration = Duration::from_secs(40);

/// Who was asked, and whether they said that the commit is live. `None` is no verdict.
type Answers = Vec<(&'static str, Option<bool>)>;

/// `first`: the outcome of the commit's first wait. Restarts the replica that gave it.
pub fn compare(
    witness: &Witness,
    replicas: &mut [Replica],
    (replica, place): (usize, usize),
    first: &str,
) {
    let is_last = place == witness.last_place();
    let mut answers = Answers::new();
    for replica in &*replicas {
        answers.push(("status", status(witness, replica, place)));
        answers.extend(page(witness, replica, place).map(|it| ("the commit's page", it)));
    }
    // Commit ids have no order, and a wait has no clone to ask.
    if is_last || place >= replicas[replica].first_seen {
        let reply = witness.ask_again(&Question::new(place, replicas[replica].bridge.port));
        answers.push(("a second wait", is_success(reply["outcome"].as_str())));
    }
    replicas[replica].restart(Stop::Kill, witness.last_place() + 1);
    answers.push(("a new process", status(witness, &replicas[replica], place)));
    let new_page = page(witness, &replicas[replica], place);
    answers.extend(new_page.map(|it| ("a new process's page", it)));

    // A commit that has failed stays red when a later one replaces it, and one that Flux skipped
    // may have no status.
    let now = answers[0].1;
    let may_be_replaced = !is_last && now == Some(true);
    if !(may_be_replaced && first == "failed") {
        answers.push(("the first wait", is_success(Some(first))));
    }
    let started = Instant::now();
    let shown = loop {
        let state = witness.forge.state(&witness.id(place));
        let shown = match state.as_deref() {
            None if !is_last => now,
            Some("failure") if may_be_replaced => now,
            Some("success") => Some(true),
            Some("failure") => Some(false),
            _ => None,
        };
        if shown == now || started.elapsed() > PATIENCE {
            break shown;
        }
        pause(100);
    };
    answers.push(("the forge", shown));

    let agree = now.is_some() && answers.iter().all(|(_, answer)| *answer == now);
    let finding = (!agree).then(|| Finding {
        fault: Fault::Disagreement,
        why: format!("is it live? {answers:?}"),
    });
    witness.note("comparisons", place, finding);
}

fn status(witness: &Witness, replica: &Replica, place: usize) -> Option<bool> {
    let started = Instant::now();
    loop {
        let ran = replica.status(&witness.world.platform.repo, &witness.id(place));
        let live: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
        if ran.code == 0 {
            return Some(true);
        }
        if live["outcome"] == "failed" {
            return Some(false);
        }
        if started.elapsed() > PATIENCE {
            println!("status says: {}{}", ran.stdout, ran.stderr);
            return None;
        }
        pause(250);
    }
}

/// `None` for an earlier commit that Flux skipped, which only a clone can place.
fn page(witness: &Witness, replica: &Replica, place: usize) -> Option<Option<bool>> {
    let started = Instant::now();
    loop {
        let path = format!("/api/commits/{}", witness.id(place));
        let reply = replica.bridge.admin(&path);
        if reply.status == 404 && place != witness.last_place() {
            return None;
        }
        let answer = is_success(reply.json["outcome"].as_str());
        if answer.is_some() || started.elapsed() > PATIENCE {
            return Some(answer);
        }
        pause(250);
    }
}

fn is_success(outcome: Option<&str>) -> Option<bool> {
    match outcome? {
        "applied" | "superseded" => Some(true),
        "failed" => Some(false),
        _ => None,
    }
}
