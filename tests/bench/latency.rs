//! From sending a notice to a watch showing its source annotated.

use crate::{
    DEBOUNCE,
    fleet::Fleet,
    floor,
    lab::{GIT, pause},
    millis,
    notice::{self, Connection, Hook},
    receiver::Receiver,
    size,
    table::{Row, Target, Who},
    watch::Watch,
};
use std::time::Instant;

pub fn measure(fleet: &Fleet, until_polled: &[f64]) -> Vec<Row> {
    let apps = &fleet.apps[..size(30, 10)];
    let (bridge, receiver) = (fleet.bridge(), Receiver::start(&fleet.cluster));
    let ours = Hook::of(&bridge);
    let theirs: Vec<Hook> = apps
        .iter()
        .filter_map(|app| Some(receiver.as_ref()?.hook(&app.namespace, &app.name)))
        .collect();
    let watch = Watch::start(&fleet.cluster, GIT, "");

    let mut row = Row::new("notice to annotation", "ms", Target::TimesFloor(1.2));
    for round in 0..=size(10, 2) {
        let (mut to_us, mut to_them) = (
            Connection::warm(&ours),
            theirs.first().map(Connection::warm),
        );
        for (index, app) in apps.iter().enumerate() {
            for who in Who::turns(index) {
                let hook = if who == Who::Receiver {
                    &theirs[index]
                } else {
                    &ours
                };
                let request = hook.signed(notice::push(&app.repository, round));
                // Everyone who watches has the last sample's event to digest.
                pause(15);
                watch.expect_quiet();
                let started = Instant::now();
                match who {
                    Who::Fluxhook => _ = to_us.post(&request),
                    Who::Receiver => _ = to_them.as_mut().unwrap().post(&request),
                    _ => floor::annotate(&fleet.cluster.client, GIT, &app.namespace, &app.name),
                }
                let (shown, name) = watch.annotation();
                assert_eq!(name, app.name);
                // The first round opens connections and fills caches.
                row[who].extend((round > 0).then(|| millis(shown - started)));
            }
        }
        std::thread::sleep(DEBOUNCE);
    }
    vec![row.with(Who::Polling, until_polled.to_vec())]
}
