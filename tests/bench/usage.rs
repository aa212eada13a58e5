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
    let port = format!(":{port:04X}");
    let mut bytes = 0;
    for line in fs::read_to_string("/proc/net/tcp").unwrap().lines() {
        let fields: Vec<&str> = line.split_whitespace().collect();
        if let [_number, local, _remote, _state, queues, ..] = fields[..]
            && local.ends_with(&port)
        {
            let (to_send, _to_read) = queues.split_once(':').unwrap();
            bytes += u64::from_str_radix(to_send, 16).unwrap();
        }
    }
    bytes as f64 / f64::from(1 << 20)
}
