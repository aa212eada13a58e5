//! One push to a repository that many sources follow.

use crate::{
    DEBOUNCE, caps,
    fleet::{App, Fleet},
    floor,
    lab::{GIT, RUNTIME},
    millis,
    notice::{self, Connection, Hook},
    receiver::Receiver,
    size,
    table::{Row, Target, Who},
    watch::Watch,
};
use futures_util::{StreamExt, stream};
use std::{collections::HashSet, thread, time::Instant};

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
    let ours = Hook::of(&bridge);
    let theirs = receiver
        .as_ref()
        .map(|receiver| receiver.hook_for_all(namespace, App::common_labels()));
    let watch = Watch::start(&fleet.cluster, GIT, "");

    let mut reply = Row::new(
        format!("reply to a push with {count} targets"),
        "ms",
        Target::PartOfReceiver(100.0),
    );
    let mut landed = Row::new("the same push, until all are annotated", "ms", Target::None);
    for round in 0..=size(9, 2) {
        for who in Who::turns(round) {
            thread::sleep(DEBOUNCE);
            watch.expect_quiet();
            let (started, answered) = match who {
                Who::Floor => (Instant::now(), annotate_all(fleet)),
                _ => {
                    let hook = theirs
                        .as_ref()
                        .filter(|_| who == Who::Receiver)
                        .unwrap_or(&ours);
                    let (mut connection, request) = (
                        Connection::warm(hook),
                        hook.signed(notice::push(repository, round)),
                    );
                    (Instant::now(), connection.post(&request))
                }
            };
            let (times, names): (Vec<Instant>, HashSet<String>) =
                (0..count).map(|_| watch.annotation()).unzip();
            assert_eq!(names.len(), count, "a source was annotated twice");
            // The first round opens connections and fills caches.
            if round > 0 {
                reply[who].push(millis(answered - started));
                landed[who].push(millis(times[count - 1] - started));
            }
        }
    }
    vec![reply, landed]
}

/// As many at a time as fluxhook sends. Returns when the last was answered.
fn annotate_all(fleet: &Fleet) -> Instant {
    RUNTIME.block_on(
        stream::iter(&fleet.apps).for_each_concurrent(caps::PATCHES, async |app| {
            floor::try_annotate(&fleet.cluster.client, &app.source_path())
                .await
                .unwrap();
        }),
    );
    Instant::now()
}
