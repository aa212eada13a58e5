//! The load generator: one thread, with requests signed beforehand. Each connection sends as fast
//! as it is answered.

use crate::{
    fleet::{App, Fleet},
    floor,
    lab::{PATIENCE, RUNTIME},
    millis,
    notice::{self, Answer, Hook},
    size,
    table::quantile,
};
use futures_util::future::join_all;
use std::{
    cell::Cell,
    fs, io,
    time::{Duration, Instant},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    runtime::{Builder, Runtime},
};

pub const CONNECTIONS: usize = 32;
/// Distinct notices, sent in a cycle: more than fluxhook remembers for one source, and two for each
/// of 10,000 sources.
const NOTICES: usize = 20_000;

pub struct Load {
    /// Accepted, a second.
    pub rate: f64,
    /// Reply times in ms. There is no median: in a closed loop it mostly tells which connections
    /// the scheduler favoured.
    pub mean: f64,
    pub p99: f64,
    /// Any other reply, or none.
    pub refused: f64,
    /// The generator's share of one core, in percent. Near 100, it would be what limits the rate.
    pub generator: f64,
}

/// Notices for these apps in turn.
pub fn notices(hook: &Hook, apps: &[App]) -> Load {
    let signed = |index: usize| {
        let app = &apps[index % apps.len()];
        hook.signed(notice::push(&app.repository, index / apps.len()))
    };
    let requests: &Vec<Vec<u8>> = &(0..size(NOTICES, 1000)).map(signed).collect();
    let sent = &Cell::new(0);
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    generate(&runtime, async || {
        let mut stream = connect(hook.port).await;
        let mut reply = Vec::with_capacity(4 << 10);
        async move || {
            let request = &requests[sent.get() % requests.len()];
            sent.set(sent.get() + 1);
            match exchange(&mut stream, request, &mut reply).await {
                Ok(answer) => answer,
                Err(_) => {
                    stream = connect(hook.port).await;
                    Answer::Refused
                }
            }
        }
    })
}

/// The floor: bare patches of the first source.
pub fn patches(fleet: &Fleet) -> Load {
    let client = &fleet.cluster.client;
    let path = &fleet.apps[0].source_path();
    generate(&RUNTIME, async || {
        // Opens a connection.
        _ = client.apiserver_version().await;
        async || match floor::try_annotate(client, path).await {
            Ok(()) => Answer::Accepted,
            Err(_) => Answer::Refused,
        }
    })
}

async fn connect(port: u16) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

async fn exchange(
    stream: &mut TcpStream,
    request: &[u8],
    reply: &mut Vec<u8>,
) -> io::Result<Answer> {
    stream.write_all(request).await?;
    reply.clear();
    while stream.read_buf(reply).await? > 0 {
        if let Some(answer) = notice::answer(reply) {
            return Ok(answer);
        }
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// `open` makes one connection's sender.
fn generate<S: AsyncFnMut() -> Answer>(runtime: &Runtime, open: impl AsyncFn() -> S) -> Load {
    let length = Duration::from_secs(size(5, 2));
    let senders = runtime.block_on(join_all((0..CONNECTIONS).map(|_| open())));
    let refused = Cell::new(0.0);
    let busy_before = busy();
    let started = Instant::now();
    let keep_sending = async |mut send: S| {
        let mut times = Vec::new();
        let mut sent = Instant::now();
        while sent < started + length {
            if send().await == Answer::Refused {
                refused.set(refused.get() + 1.0);
            }
            let answered = Instant::now();
            times.push(millis(answered - sent));
            sent = answered;
        }
        times
    };
    let all = join_all(senders.into_iter().map(&keep_sending));
    let times = runtime.block_on(async { tokio::time::timeout(length + PATIENCE, all).await });
    let seconds = started.elapsed().as_secs_f64();
    let busy = busy() - busy_before;
    let times = times.expect("a request was never answered").concat();
    Load {
        rate: (times.len() as f64 - refused.get()) / seconds,
        mean: times.iter().sum::<f64>() / times.len() as f64,
        p99: quantile(&times, 0.99).unwrap(),
        refused: refused.get(),
        generator: 100.0 * busy / seconds,
    }
}

/// The seconds that this thread has run: the 14th and 15th fields, in ticks of 10 ms.
fn busy() -> f64 {
    let stat = fs::read_to_string("/proc/thread-self/stat").unwrap();
    let after_name = stat.rsplit(") ").next().unwrap();
    after_name
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
        .sum()
}
