//! Notices as fast as they are answered: the rate, the reply times, the refusals and the memory.

use crate::{
    builds,
    fleet::{App, Fleet},
    lab::Process,
    load::{self, CONNECTIONS, Load},
    notice::{self, Connection, Hook},
    receiver::Receiver,
    size,
    table::{Row, Target, Who},
    usage::mebibytes,
};

/// A flood, and its server's peak resident memory by the end of it, in MiB.
pub struct Flood {
    pub load: Load,
    pub peak: f64,
}

impl Flood {
    fn of(server: &Process, hook: &Hook, apps: &[App]) -> Self {
        let load = load::notices(hook, apps);
        let peak = mebibytes(server, "VmHWM");
        Self { load, peak }
    }
}

/// Two floods of one process, in this order.
pub struct Floods {
    pub one_repository: Flood,
    pub all_repositories: Flood,
}

/// Floods a new fluxhook.
pub fn of_fluxhook(build: Who, fleet: &Fleet) -> Floods {
    let bridge = builds::bridge(build, &fleet.cluster.kubeconfig, &[]);
    let hook = warmed(Hook::of(&bridge), fleet);
    Floods {
        one_repository: Flood::of(&bridge.process, &hook, &fleet.apps[..1]),
        all_repositories: Flood::of(&bridge.process, &hook, &fleet.apps),
    }
}

/// Floods a new notification-controller, for one repository.
pub fn of_receiver(fleet: &Fleet) -> Option<Flood> {
    let receiver = Receiver::start(&fleet.cluster)?;
    let app = &fleet.apps[0];
    let hook = warmed(receiver.hook(&app.namespace, &app.name), fleet);
    Some(Flood::of(&receiver.process, &hook, &fleet.apps[..1]))
}

/// The Receiver lists the sources during its first request.
fn warmed(hook: Hook, fleet: &Fleet) -> Hook {
    let request = hook.signed(notice::push(&fleet.apps[0].repository, 0));
    Connection::warm(&hook).post(&request);
    hook
}

pub fn measure(fleet: &Fleet) -> Vec<Row> {
    let count = fleet.apps.len();
    let work = format!("signed 1.5 kB notices, {CONNECTIONS} connections, one repository");
    let mut one = Rows::new(work, Target::TimesReceiver(300.0), count);
    let work = format!("the same notices, spread over {count} repositories");
    let mut all = Rows::new(work, Target::None, count);
    for round in 0..size(3, 1) {
        for who in Who::turns(round) {
            if who == Who::Fluxhook {
                for build in Who::builds(round) {
                    let floods = of_fluxhook(build, fleet);
                    one.add_flood(build, &floods.one_repository);
                    all.add_flood(build, &floods.all_repositories);
                }
            } else if who == Who::Floor {
                one.add_load(who, &load::patches(fleet));
            } else if let Some(flood) = of_receiver(fleet) {
                one.add_flood(who, &flood);
            }
        }
    }
    one.in_order().into_iter().chain(all.in_order()).collect()
}

struct Rows {
    rate: Row,
    p99: Row,
    refused: Row,
    peak: Row,
    generator: Row,
}

impl Rows {
    fn new(work: String, rate: Target, count: usize) -> Self {
        let peak = format!("… peak resident memory, {count} sources and {count} Kustomizations");
        let generator = "… the load generator's own use of a core";
        Self {
            rate: Row::new(work, "a second", rate),
            p99: Row::new("… reply time, p99", "ms", Target::None),
            refused: Row::new("… refused", "notices", Target::AtMost(0.0)),
            peak: Row::new(peak, "MiB", Target::AtMost(20.0)),
            generator: Row::new(generator, "%", Target::None),
        }
    }

    fn add_load(&mut self, who: Who, load: &Load) {
        self.rate[who].push(load.rate);
        self.p99[who].push(load.p99);
        self.refused[who].push(load.refused);
        if who == Who::Fluxhook {
            self.generator[who].push(load.generator);
        }
    }

    fn add_flood(&mut self, who: Who, flood: &Flood) {
        self.add_load(who, &flood.load);
        self.peak[who].push(flood.peak);
    }

    fn in_order(self) -> [Row; 5] {
        [self.rate, self.p99, self.refused, self.peak, self.generator]
    }
}
