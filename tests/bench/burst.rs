//! How many patches a run of pushes costs the API server.

use crate::{
    DEBOUNCE, builds,
    fleet::{App, Fleet},
    lab::GIT,
    lab::Watch,
    notice::{self, Connection, Hook},
    receiver::Receiver,
    size, sleep_until,
    table::{Row, Target, Who},
};
use std::{
    iter, thread,
    time::{Duration, Instant},
};

const PUSHES: usize = 20;
/// The last push leaves room within the second for a late thread.
const GAP: Duration = Duration::from_millis(45);

pub fn measure(fleet: &Fleet) -> Vec<Row> {
    let app = &fleet.apps[0];
    let count = fleet.apps.len();
    let bridge = builds::bridge(Who::Fluxhook, &fleet.cluster.kubeconfig, &[]);
    let receiver = Receiver::start(&fleet.cluster);
    let mut hooks = vec![(Who::Fluxhook, Hook::of(&bridge))];
    if let Some(receiver) = &receiver {
        let hook = receiver.hook_for_all(&app.namespace, App::common_labels());
        hooks.push((Who::Receiver, hook));
    }
    let watch = Watch::start(&fleet.cluster, GIT, "");

    let work = format!("{PUSHES} pushes within 1 s to {count} sources");
    let mut row = Row::new(work, "patches", Target::AtMost(200.0));
    for round in 0..size(3, 1) {
        for (who, hook) in &hooks {
            send_pushes(hook, &app.repository, round * PUSHES);
            // Every patch writes a new value, so each is one event.
            let events = iter::from_fn(|| watch.next_within(DEBOUNCE * 2));
            let patches = events.take(2 * PUSHES * count).count();
            assert!(patches >= count, "{patches} patches for {count} sources");
            row[*who].push(patches as f64);
        }
    }
    vec![row]
}

/// Each push has its own connection, so that a slow reply delays no other.
fn send_pushes(hook: &Hook, repository: &str, first: usize) {
    let mut pushes = Vec::new();
    for number in first..first + PUSHES {
        let request = hook.signed(notice::push(repository, number));
        pushes.push((Connection::warm(hook), request));
    }
    let started = Instant::now();
    thread::scope(|scope| {
        for (index, (mut connection, request)) in (0..).zip(pushes) {
            sleep_until(started + GAP * index);
            scope.spawn(move || connection.post(&request));
        }
    });
}
