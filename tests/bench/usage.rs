//! What a process uses, as Linux tells it.

use crate::lab::{Process, pause, until};
use std::{fs, time::Duration};

/// A field of its status, such as `VmHWM`, in MiB.
pub fn mebibytes(process: &Process, field: &str) -> f64 {
    process.memory(field) as f64 / 1024.0
}

/// How long its living threads have run. Unlike `stat`, `schedstat` counts nanoseconds.
pub fn cpu(process: &Process) -> Duration {
    let mut total = Duration::ZERO;
    for thread in fs::read_dir(format!("/proc/{}/task", process.id())).unwrap() {
        // A thread may end between the two looks.
        if let Ok(figures) = fs::read_to_string(thread.unwrap().path().join("schedstat")) {
            let (nanos, _) = figures.split_once(' ').unwrap();
            total += Duration::from_nanos(nanos.parse().unwrap());
        }
    }
    total
}

/// Waits for half a second in which it uses less than a tenth of a core.
pub fn until_settled(process: &Process) {
    until("a process to settle", || {
        let before = cpu(process);
        pause(500);
        cpu(process).saturating_sub(before) < Duration::from_millis(50)
    });
}

/// The MiB that the kernel has yet to send on the connections to this port.
pub fn send_queues(port: u16) -> f64 {
    queued(|socket| {
        if socket.local == port {
            socket.to_send
        } else {
            0
        }
    })
}

/// The MiB that it holds either way for a process which listens on these ports, and calls that one.
pub fn socket_queues(listening: &[u16], called: u16) -> f64 {
    queued(|socket| {
        let is_its = listening.contains(&socket.local) || socket.remote == called;
        if is_its {
            socket.to_send + socket.to_read
        } else {
            0
        }
    })
}

struct Socket {
    local: u16,
    remote: u16,
    to_send: u64,
    to_read: u64,
}

fn queued(bytes: impl Fn(Socket) -> u64) -> f64 {
    let port = |address: &str| u16::from_str_radix(address.split_once(':')?.1, 16).ok();
    let socket = |line: &str| {
        let fields = Vec::from_iter(line.split_whitespace());
        let [_number, local, remote, _state, queues, ..] = fields[..] else {
            return None;
        };
        let (to_send, to_read) = queues.split_once(':')?;
        Some(Socket {
            local: port(local)?,
            remote: port(remote)?,
            to_send: u64::from_str_radix(to_send, 16).ok()?,
            to_read: u64::from_str_radix(to_read, 16).ok()?,
        })
    };
    let table = fs::read_to_string("/proc/net/tcp").unwrap();
    let total: u64 = table.lines().filter_map(socket).map(bytes).sum();
    total as f64 / f64::from(1 << 20)
}
