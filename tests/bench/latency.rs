//! From sending a notice to a watch showing its source annotated.

use crate::{
    DEBOUNCE, builds,
    fleet::{App, Fleet},
    floor,
    lab::{GIT, Watch, pause},
    millis,
    notice::{self, Connection, Hook},
    receiver::Receiver,
    size,
    table::{Row, Target, Who},
};
use std::{collections::HashMap, thread, time::Instant};

pub fn measure(fleet: &Fleet, until_polled: &[f64]) -> Vec<Row> {
    let apps = &fleet.apps[..size(30, 10)];
    let bridge = builds::bridge(Who::Fluxhook, &fleet.cluster.kubeconfig, &[]);
    let receiver = Receiver::start(&fleet.cluster);
    // Each contender's hook for each app.
    let mut hooks = HashMap::from([(Who::Fluxhook, vec![Hook::of(&bridge); apps.len()])]);
    if let Some(receiver) = &receiver {
        let hook = |app: &App| receiver.hook(&app.namespace, &app.name);
        hooks.insert(Who::Receiver, apps.iter().map(hook).collect());
    }
    let watch = Watch::start(&fleet.cluster, GIT, "");

    let mut row = Row::new("notice to annotation", "ms", Target::TimesFloor(1.2));
    for round in 0..=size(10, 2) {
        let mut connections = HashMap::new();
        for (who, hooks) in &hooks {
            connections.insert(*who, Connection::warm(&hooks[0]));
        }
        for (index, app) in apps.iter().enumerate() {
            for who in Who::turns(index) {
                let notice = notice::push(&app.repository, round);
                let request = hooks.get(&who).map(|hooks| hooks[index].signed(notice));
                // Everyone who watches has the last sample's event to digest.
                pause(15);
                watch.expect_quiet();
                let started = Instant::now();
                match connections.get_mut(&who).zip(request) {
                    Some((connection, request)) => _ = connection.post(&request),
                    None => floor::annotate(&fleet.cluster.client, GIT, &app.namespace, &app.name),
                }
                let (shown, name) = watch.annotation();
                assert_eq!(name, app.name);
                // The first round opens connections and fills caches.
                if round > 0 {
                    row[who].push(millis(shown - started));
                }
            }
        }
        thread::sleep(DEBOUNCE);
    }
    vec![row.with(Who::Polling, until_polled.to_vec())]
}
