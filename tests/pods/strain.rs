//! Reaches every cap on requests at once, while good pushes go on.

use crate::{
    caps,
    fleet::Fleet,
    installation::send,
    lab::{Bridge, KEY, Reply, is_answered, pause, request, signature, until},
    notice,
};
use serde_json::{Value, json};
use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    thread,
    time::{Duration, Instant},
};

const WRONG_KEY: &str = "not the key";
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
        let waiters = self.fill_waiters();

        let largest = [KEY, WRONG_KEY].map(|key| heavy(key, self.most_refs(), self.max_body));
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
                scope.spawn(move || turns().for_each(|_| self.stall(bytes, end)));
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
        send(self.address, bytes).map_or(0, |reply| reply.status)
    }

    /// A push of as many refs as a notice may name, each as long as it may be.
    fn most_refs(&self) -> Value {
        let push = self.push(0);
        let count = caps::REFS.min(self.max_body / (caps::FIELD + 200));
        let width = caps::FIELD - "refs/heads/".len();
        let refs: Vec<Value> = (1..count)
            .map(|number| format!("refs/heads/{number:0width$}"))
            .chain(["refs/heads/main".into()])
            .map(|name| json!({"ref": name, "before": push["before"], "commit": push["commit"]}))
            .collect();
        json!({"repository": push["repository"], "refs": refs})
    }

    /// They wait for as long as they stay connected, since no Flux controller runs.
    fn fill_waiters(&self) -> Vec<TcpStream> {
        let mut waiters = Vec::new();
        for number in 0..=caps::WAITERS {
            let mut notice = self.push(number);
            notice["wait"] = "30m".into();
            let mut stream = TcpStream::connect(self.address).unwrap();
            let bytes = heavy(KEY, notice, caps::SMALL_BODY);
            stream.write_all(&bytes).unwrap();
            waiters.push(stream);
        }
        // The one too many is refused, which shows that all the others are waiting.
        until("a waiter to be refused", || waiters.iter().any(is_answered));
        let mut refused = waiters.remove(waiters.iter().position(is_answered).unwrap());
        Reply::read(&mut refused).unwrap().expect(503, &["waiting"]);
        waiters
    }

    /// Sends these bytes and then nothing, until it is refused or the time is up.
    fn stall(&self, bytes: &[u8], end: Instant) {
        if let Ok(mut stream) = TcpStream::connect(self.address) {
            let left = end.saturating_duration_since(Instant::now());
            let timeout = left.max(Duration::from_millis(1));
            stream.set_read_timeout(Some(timeout)).unwrap();
            _ = stream.write_all(bytes).and_then(|()| stream.read(&mut [0]));
        }
        // Coming back at once would push out the others before their bytes are read.
        pause(100);
    }
}

/// A request with headers near their limit and a body of this size.
fn heavy(key: &str, notice: Value, size: usize) -> Vec<u8> {
    let body = notice::padded(notice, size);
    let signature = format!("sha256={}", signature(key, &body));
    let padding = "x".repeat(caps::HEADERS - 512);
    let headers = [("X-Signature", &*signature), ("X-Padding", &*padding)];
    request("POST /hook", &headers, &body)
}
