//! Notices as fast as they are answered: the rate, the reply times, the refusals and the memory.

use crate::{
    fleet::Fleet,
    load::{self, CONNECTIONS, Load},
    mebibytes,
    notice::{self, Connection, Hook},
    receiver::Receiver,
    size,
    table::{Row, Target, Who},
};

/// A flood, and its server's peak resident memory by the end of it, in MiB.
pub struct Flood {
    pub load: Load,
    pub peak: f64,
}

/// A new fluxhook, flooded for one repository and then for all of them.
pub fn of_fluxhook(fleet: &Fleet) -> [Flood; 2] {
    let bridge = fleet.bridge();
    let hook = warmed(Hook::of(&bridge), fleet);
    [&fleet.apps[..1], &fleet.apps].map(|apps| Flood {
        load: load::notices(&hook, apps),
        peak: mebibytes(&bridge.process, "VmHWM"),
    })
}

/// A new notification-controller, flooded for one repository.
pub fn of_receiver(fleet: &Fleet) -> Option<Flood> {
    let (receiver, app) = (Receiver::start(&fleet.cluster)?, &fleet.apps[0]);
    let hook = warmed(receiver.hook(&app.namespace, &app.name), fleet);
    Some(Flood {
        load: load::notices(&hook, &fleet.apps[..1]),
        peak: mebibytes(&receiver.process, "VmHWM"),
    })
}

/// The Receiver lists the sources during its first request.
fn warmed(hook: Hook, fleet: &Fleet) -> Hook {
    Connection::warm(&hook).post(&hook.signed(notice::push(&fleet.apps[0].repository, 0)));
    hook
}

pub fn measure(fleet: &Fleet) -> Vec<Row> {
    let count = fleet.apps.len();
    let work = format!("signed 1.5 kB notices, {CONNECTIONS} connections, one repository");
    let mut one = Rows::new(work, Target::TimesReceiver(300.0), count);
    let mut all = Rows::new(
        format!("the same notices, spread over {count} repositories"),
        Target::None,
        count,
    );
    for round in 0..size(3, 1) {
        for who in Who::turns(round) {
            match who {
                Who::Fluxhook => {
                    for (rows, flood) in [&mut one, &mut all].into_iter().zip(of_fluxhook(fleet)) {
                        rows.add(who, &flood.load, Some(flood.peak));
                    }
                }
                Who::Receiver => of_receiver(fleet)
                    .into_iter()
                    .for_each(|it| one.add(who, &it.load, Some(it.peak))),
                _ => one.add(who, &load::patches(fleet), None),
            }
        }
    }
    one.0.into_iter().chain(all.0).collect()
}

struct Rows([Row; 5]);

impl Rows {
    fn new(work: String, rate: Target, count: usize) -> Self {
        Self([
            Row::new(work, "a second", rate),
            Row::new("… reply time, p99", "ms", Target::None),
            Row::new("… refused", "notices", Target::AtMost(0.0)),
            Row::new(
                format!("… peak resident memory, {count} sources and {count} Kustomizations"),
                "MiB",
                Target::AtMost(20.0),
            ),
            Row::new(
                "… the load generator's own use of a core",
                "%",
                Target::None,
            ),
        ])
    }

    fn add(&mut self, who: Who, load: &Load, peak: Option<f64>) {
        let generator = (who == Who::Fluxhook).then_some(load.generator);
        let samples = [
            Some(load.rate),
            Some(load.p99),
            Some(load.refused),
            peak,
            generator,
        ];
        self.0
            .iter_mut()
            .zip(samples)
            .for_each(|(row, sample)| row[who].extend(sample));
    }
}
