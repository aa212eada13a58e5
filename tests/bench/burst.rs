//! How many patches a run of pushes costs the API server.

use crate::{
    DEBOUNCE,
    fleet::{App, Fleet},
    lab::GIT,
    notice::{self, Connection, Hook},
    receiver::Receiver,
    size, sleep_until,
    table::{Row, Target, Who},
    watch::Watch,
};
use std::{
    iter, thread,
    time::{Duration, Instant},
};

const PUSHES: usize = 20;
/// The last push leaves room within the second for a late thread.
const GAP: Duration = Duration::from_millis(45);

pub fn measure(fleet: &Fleet) -> Vec<Row> {
    let (
        App {
            namespace,
            repository,
            ..
        },
        count,
    ) = (&fleet.apps[0], fleet.apps.len());
    let (bridge, receiver) = (fleet.bridge(), Receiver::start(&fleet.cluster));
    let mut hooks = vec![(Who::Fluxhook, Hook::of(&bridge))];
    hooks.extend(receiver.as_ref().map(|it| {
        (
            Who::Receiver,
            it.hook_for_all(namespace, App::common_labels()),
        )
    }));
    let watch = Watch::start(&fleet.cluster, GIT, "");

    let work = format!("{PUSHES} pushes within 1 s to {count} sources");
    let mut row = Row::new(work, "patches", Target::AtMost(200.0));
    for round in 0..size(3, 1) {
        for (who, hook) in &hooks {
            // Each push has its own connection, so that a slow reply delays no other.
            let push = |index| {
                (
                    Connection::warm(hook),
                    hook.signed(notice::push(repository, round * PUSHES + index)),
                )
            };
            let pushes: Vec<_> = (0..PUSHES).map(push).collect();
            let started = Instant::now();
            thread::scope(|scope| {
                for (index, (mut connection, request)) in (0..).zip(pushes) {
                    sleep_until(started + GAP * index);
                    scope.spawn(move || connection.post(&request));
                }
            });
            // Every patch writes a new value, so each is one event.
            let patches = iter::from_fn(|| watch.next_within(DEBOUNCE * 2))
                .take(2 * PUSHES * count)
                .count();
            assert!(
                patches >= count,
                "only {patches} patches for {count} sources"
            );
            row[*who].push(patches as f64);
        }
    }
    vec![row]
}
