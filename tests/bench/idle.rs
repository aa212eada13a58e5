//! What each contender asks of the API server while nobody pushes, each through a proxy of its own.

use crate::{
    fleet::Fleet,
    floor,
    lab::{Call, GIT, KUSTOMIZATION, Proxy, RUNTIME, pause},
    notice::{self, Connection},
    progress,
    receiver::Receiver,
    size, sleep_until,
    table::{Row, Target, Who},
};
use std::time::{Duration, Instant};

pub fn measure() -> Vec<Row> {
    let fleet = Fleet::apps(size(100, 10));
    let (app, length) = (&fleet.apps[0], Duration::from_secs(size(600, 15)));
    let [ours, polling, theirs] = [(); 3].map(|()| Proxy::start(&fleet.cluster));
    let mut bridge = Fleet::bridge_with(&ours.kubeconfig);
    let receiver = Receiver::start_with(&fleet.cluster, &theirs.kubeconfig);
    if let Some(receiver) = &receiver {
        // It watches the sources only from its first notice on.
        let hook = receiver.hook(&app.namespace, &app.name);
        Connection::warm(&hook).post(&hook.signed(notice::push(&app.repository, 0)));
    }
    let poller = RUNTIME.block_on(async {
        let file = kube::config::Kubeconfig::read_from(&polling.kubeconfig).unwrap();
        let mut config = kube::Config::from_custom_kubeconfig(file, &Default::default())
            .await
            .unwrap();
        config.proxy_url = None;
        kube::Client::try_from(config).unwrap()
    });
    // Watches open a moment after their lists.
    pause(2000);

    progress(&format!(
        "in the background: {} idle seconds",
        length.as_secs()
    ));
    let started = Instant::now();
    for poll in 0..length.div_duration_f64(floor::polling_period()) as u32 {
        sleep_until(started + floor::polling_period() * poll);
        [GIT, KUSTOMIZATION]
            .into_iter()
            .for_each(|kind| floor::annotate(&poller, kind, &app.namespace, &app.name));
    }
    sleep_until(started + length);
    assert_eq!(
        bridge.process.ended(),
        None,
        "fluxhook was quiet because it had ended"
    );

    let work = format!(
        "API requests in {} idle seconds, other than watch renewals; one repository is polled",
        length.as_secs()
    );
    let mut others = Row::new(work, "requests", Target::AtMost(0.0));
    let mut renewals = Row::new("… watch renewals", "requests", Target::None);
    let measured = [(Who::Fluxhook, &ours), (Who::Polling, &polling)];
    for (who, proxy) in measured
        .into_iter()
        .chain(receiver.as_ref().map(|_| (Who::Receiver, &theirs)))
    {
        let calls = proxy
            .calls()
            .into_iter()
            .filter(|call| (started..started + length).contains(&call.time));
        let (watches, rest): (Vec<Call>, Vec<Call>) = calls.partition(Call::is_watch);
        renewals[who].push(watches.len() as f64);
        others[who].push(rest.len() as f64);
    }
    vec![others, renewals]
}
