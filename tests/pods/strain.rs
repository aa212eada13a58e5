//! Reaches every cap on requests at once, while good pushes go on.

use crate::{
    burden::{WRONG_KEY, heavy, most_refs, stall},
    caps,
    fleet::Fleet,
    lab::{Bridge, KEY, Reply, is_answered, pause, send_to, until},
    notice,
};
use serde_json::Value;
use std::{
    io::Write,
    net::{SocketAddr, TcpStream},
    thread,
    time::{Duration, Instant},
};

/// Senders of the largest body, half of them with the key.
const UPLOADERS: usize = 6;
/// Stalled clients on all other connections and two more, so that each push finds none free.
const STALLERS: usize = caps::CONNECTIONS - caps::WAITERS - UPLOADERS + 2;

pub struct Strain<'f> {
    pub address: SocketAddr,
    pub fleet: &'f Fleet,
    pub max_body: usize,
}

/// The status of each reply, or 0 for none.
pub struct Answers {
    pub pushes: Vec<u16>,
    pub uploads: Vec<u16>,
    pub waiters_left: usize,
}

impl Strain<'_> {
    pub fn run(&self) -> Answers {
        // Fills the followed pushes and the history, and leaves something on each source.
        for number in 0..2 * self.fleet.apps.len() {
            self.status(&self.signed_push(number));
        }
        let waiters = fill_waiters(self.address, |number| self.push(number));

        let largest = [KEY, WRONG_KEY]
            .map(|key| heavy(key, most_refs(self.push(0), self.max_body), self.max_body));
        let forged = heavy(WRONG_KEY, self.push(0), caps::SMALL_BODY);
        let unfinished_body = &forged[..forged.len() - 1];
        let unfinished_headers = &forged[..forged.len() - caps::SMALL_BODY - 2];

        // Long enough for slow clients to be timed out and come back.
        let end = Instant::now() + caps::BODY_TIME + Duration::from_secs(5);
        let turns = move || (0..).take_while(move |_| Instant::now() < end);
        thread::scope(|scope| {
            // Two in three are slow bodies, which hold the most.
            let stalls = [unfinished_body, unfinished_body, unfinished_headers];
            for bytes in stalls.into_iter().cycle().take(STALLERS) {
                scope.spawn(move || turns().for_each(|_| stall(self.address, bytes, end)));
            }
            let mut uploaders = Vec::new();
            for bytes in largest.iter().cycle().take(UPLOADERS) {
                let upload = move || turns().map(|_| self.status(bytes)).collect::<Vec<_>>();
                uploaders.push(scope.spawn(upload));
            }
            let mut pushes = Vec::new();
            for number in turns() {
                pushes.push(self.status(&self.signed_push(number)));
                pause(50);
            }
            let uploads = uploaders.into_iter().flat_map(|it| it.join().unwrap());
            Answers {
                pushes,
                uploads: uploads.collect(),
                waiters_left: waiters.iter().filter(|it| !is_answered(it)).count(),
            }
        })
    }

    /// A push to each app in turn.
    fn push(&self, number: usize) -> Value {
        let apps = &self.fleet.apps;
        notice::push(&apps[number % apps.len()].repository, number)
    }

    fn signed_push(&self, number: usize) -> Vec<u8> {
        Bridge::signed(KEY, self.push(number).to_string().as_bytes())
    }

    fn status(&self, bytes: &[u8]) -> u16 {
        send_to(self.address, bytes).map_or(0, |reply| reply.status)
    }
}

/// They wait for as long as they stay connected, since no controller runs.
fn fill_waiters(address: SocketAddr, push: impl Fn(usize) -> Value) -> Vec<TcpStream> {
    let wait = |index| {
        let mut notice = push(index);
        notice["wait"] = "30m".into();
        let mut stream = TcpStream::connect(address).unwrap();
        stream
            .write_all(&heavy(KEY, notice, caps::SMALL_BODY))
            .unwrap();
        stream
    };
    // The one too many is refused, which shows that all the others are waiting.
    let mut waiters: Vec<TcpStream> = (0..=caps::WAITERS).map(wait).collect();
    until("a waiter to be refused", || waiters.iter().any(is_answered));
    let mut refused = waiters.remove(waiters.iter().position(is_answered).unwrap());
    Reply::read(&mut refused).unwrap().expect(503, &["waiting"]);
    waiters
}
