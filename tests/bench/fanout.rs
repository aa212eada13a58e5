//! One push to a repository that many sources follow.

use crate::{
    DEBOUNCE, builds, caps,
    fleet::{App, Fleet},
    floor,
    lab::{GIT, RUNTIME, Watch},
    millis,
    notice::{self, Connection, Hook},
    receiver::Receiver,
    size,
    table::{Row, Target, Who},
};
use futures_util::{StreamExt, stream};
use std::{
    collections::{HashMap, HashSet},
    thread,
    time::Instant,
};

pub fn measure(fleet: &Fleet) -> Vec<Row> {
    let app = &fleet.apps[0];
    let count = fleet.apps.len();
    let bridge = builds::bridge(Who::Fluxhook, &fleet.cluster.kubeconfig, &[]);
    let receiver = Receiver::start(&fleet.cluster);
    let mut hooks = HashMap::from([(Who::Fluxhook, Hook::of(&bridge))]);
    if let Some(receiver) = &receiver {
        let hook = receiver.hook_for_all(&app.namespace, App::common_labels());
        hooks.insert(Who::Receiver, hook);
    }
    let watch = Watch::start(&fleet.cluster, GIT, "");

    let work = format!("reply to a push with {count} targets");
    let mut reply = Row::new(work, "ms", Target::PartOfReceiver(100.0));
    let mut landed = Row::new("the same push, until all are annotated", "ms", Target::None);
    for round in 0..=size(9, 2) {
        for who in Who::turns(round) {
            thread::sleep(DEBOUNCE);
            watch.expect_quiet();
            let Exchange { sent, answered } = match who {
                Who::Floor => annotate_all(fleet),
                _ => announce(&hooks[&who], &app.repository, round),
            };
            let (times, names): (Vec<Instant>, HashSet<String>) =
                (0..count).map(|_| watch.annotation()).unzip();
            assert_eq!(names.len(), count, "a source was annotated twice");
            // The first round opens connections and fills caches.
            if round > 0 {
                reply[who].push(millis(answered - sent));
                landed[who].push(millis(times[count - 1] - sent));
            }
        }
    }
    vec![reply, landed]
}

struct Exchange {
    sent: Instant,
    answered: Instant,
}

fn announce(hook: &Hook, repository: &str, number: usize) -> Exchange {
    let mut connection = Connection::warm(hook);
    let request = hook.signed(notice::push(repository, number));
    let sent = Instant::now();
    let answered = connection.post(&request);
    Exchange { sent, answered }
}

/// As many at a time as fluxhook sends.
fn annotate_all(fleet: &Fleet) -> Exchange {
    let annotate = async |app: &App| {
        let path = app.source_path();
        let patched = floor::try_annotate(&fleet.cluster.client, &path).await;
        patched.unwrap();
    };
    let sent = Instant::now();
    RUNTIME.block_on(stream::iter(&fleet.apps).for_each_concurrent(caps::PATCHES, &annotate));
    let answered = Instant::now();
    Exchange { sent, answered }
}
