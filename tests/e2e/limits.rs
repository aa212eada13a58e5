//! What passes a cap of `src/support/limits.rs` gets a clear refusal, while a good push still goes through.

use crate::{
    faults::{announce, source, without_flux},
    lab::{Bridge, GIT, KEY, Reply, Scene, is_answered, pause, request, signature, until},
};
use serde_json::json;
use std::{
    io::Write,
    net::{Shutdown, TcpStream},
    thread,
};

const MIB: usize = 1 << 20;
const CHUNKED: &str = "Transfer-Encoding: chunked";

/// A bridge with one source, `app`.
fn start(name: &str) -> (Scene<'static>, Bridge) {
    let scene = without_flux(name);
    source(&scene, "app");
    let bridge = scene.bridge();
    (scene, bridge)
}

#[track_caller]
fn a_good_push_lands(scene: &Scene, bridge: &Bridge) {
    let before = scene.requested(GIT, "app");
    announce(bridge, "app");
    until("the good push to land", || {
        scene.requested(GIT, "app") != before
    });
}

/// A connection that has sent these bytes, or as many as were taken.
fn open(port: u16, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    _ = stream.write_all(bytes);
    stream
}

#[track_caller]
fn reply(mut stream: TcpStream) -> Reply {
    Reply::read(&mut stream).unwrap()
}

/// A notice for `app` of about this size.
fn padded(size: usize) -> Vec<u8> {
    format!(
        r#"{{"repository": "app", "padding": "{}"}}"#,
        "x".repeat(size)
    )
    .into_bytes()
}

/// The headers for this body, with a header that says how it is framed.
fn head(framing: &str, body: &[u8]) -> Vec<u8> {
    format!(
        "POST /hook HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Signature: sha256={}\r\n{framing}\r\n\r\n",
        signature(KEY, body)
    )
    .into_bytes()
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

fn chunked(body: &[u8]) -> Vec<u8> {
    [
        head(CHUNKED, body),
        body.chunks(64 << 10)
            .map(chunk)
            .collect::<Vec<_>>()
            .concat(),
        chunk(b""),
    ]
    .concat()
}

#[test]
fn a_push_of_4_mib_is_accepted_and_one_of_6_gets_413_chunked_or_not() {
    let (scene, bridge) = start("large");
    for frame in [|body: &[u8]| Bridge::signed(KEY, body), chunked] {
        bridge.send(&frame(&padded(4 * MIB))).expect(202, &[]);
        bridge
            .send(&frame(&padded(6 * MIB)))
            .expect(413, &["larger than 5242880 bytes", "--max-body"]);
    }
    // With no byte of the body sent.
    bridge
        .send(&head("Content-Length: 999999999999", b""))
        .expect(413, &[]);
    a_good_push_lands(&scene, &bridge);
}

#[test]
fn max_body_moves_the_limit_to_the_byte() {
    let scene = without_flux("max-body");
    source(&scene, "app");
    let body = padded(6 * MIB);
    let bridge = Bridge::start(
        scene
            .bridge_command()
            .arg(format!("--max-body={}", body.len())),
    );
    bridge.send(&chunked(&body)).expect(202, &[]);
    bridge.send(&chunked(&padded(6 * MIB + 1))).expect(413, &[]);
}

#[test]
fn an_endless_body_gets_413_and_its_connection_is_closed() {
    let (scene, bridge) = start("endless");
    let stream = open(bridge.port, &head(CHUNKED, b""));
    let mut writer = stream.try_clone().unwrap();
    let more = chunk(&[b' '; 64 << 10]);
    let sender = thread::spawn(move || {
        while writer.write_all(&more).is_ok() {
            pause(1);
        }
    });
    reply(stream).expect(413, &[]);
    until("the connection to be closed", || sender.is_finished());
    a_good_push_lands(&scene, &bridge);
}

#[test]
fn dripping_headers_a_dripping_body_and_silence_each_get_408() {
    let (scene, bridge) = start("slow");
    let mut headers = open(bridge.port, b"POST /hook HTTP/1.1\r\nX-Slow: ");
    let mut body = open(bridge.port, &head("Content-Length: 30000", b""));
    let silent = open(bridge.port, b"");
    a_good_push_lands(&scene, &bridge);
    until("both to be refused", || {
        let drip = |stream: &mut TcpStream| is_answered(stream) || stream.write_all(b"x").is_err();
        drip(&mut headers) & drip(&mut body)
    });
    reply(headers).expect(408, &["headers came too slowly"]);
    reply(body).expect(408, &["body did not arrive within 10 s"]);
    reply(silent).expect(408, &[]);
}

#[test]
fn large_bodies_that_stall_share_one_buffer_and_hold_up_no_push_that_fits_beside_them() {
    let (scene, bridge) = start("buffer");
    let medium = Bridge::signed(KEY, &padded(MIB / 8));
    let large = Bridge::signed(KEY, &padded(4 * MIB));
    let stall = [
        head(&format!("Content-Length: {}", 5 * MIB), b""),
        vec![b' '; 48 << 10],
    ]
    .concat();
    let stalled: Vec<TcpStream> = (0..8).map(|_| open(bridge.port, &stall)).collect();
    let refused = || stalled.iter().filter(|stream| is_answered(stream)).count();
    pause(200);

    bridge.send(&medium).expect(202, &[]);
    assert_eq!(
        refused(),
        0,
        "the push waited until the queue for the buffer was turned away"
    );
    until("all but one to be turned away", || refused() >= 7);
    for stream in stalled.into_iter().filter(is_answered).take(7) {
        reply(stream).expect(503, &["too many large bodies"]);
    }
    bridge.send(&large).expect(202, &[]);
    a_good_push_lands(&scene, &bridge);
}

#[test]
fn oversized_headers_deep_json_and_what_is_not_http_are_refused() {
    let (scene, bridge) = start("shapes");
    bridge
        .send(&request(
            "POST /hook",
            &[("X-Large", &"x".repeat(64 << 10))],
            b"",
        ))
        .expect(431, &[]);
    bridge
        .send(b"\x16\x03\x01 a TLS greeting\r\n\r\n")
        .expect(400, &[]);
    bridge
        .send(&[head(CHUNKED, b""), b"not a size\r\n".into()].concat())
        .expect(400, &["badly chunked"]);
    let deep = format!(
        r#"{{"repository": "app", "more": {}{}}}"#,
        "[".repeat(MIB),
        "]".repeat(MIB)
    );
    bridge
        .send(&Bridge::signed(KEY, deep.as_bytes()))
        .expect(400, &["nested more than 64 deep"]);
    a_good_push_lands(&scene, &bridge);
}

#[test]
fn a_string_of_megabytes_is_refused_by_its_field_or_passed_over() {
    let (_scene, bridge) = start("strings");
    let long = "\x7f".repeat(4 * MIB);
    let post = |field: &str| bridge.post(json!({"repository": "app", field: long}));
    post("dryRun").expect(400, &["`dryRun` must be a boolean"]);
    post("ref").expect(400, &["`ref` must be", "at most 1024 bytes"]);
    post("message").expect(202, &[]);
}

#[test]
fn a_config_that_turns_into_deep_yaml_is_refused_and_the_last_good_one_stays() {
    let scene = without_flux("deep-yaml");
    source(&scene, "app");
    let bridge = scene
        .bridge_with("repositories: {alias: [{kind: GitRepository, namespace: $NS, name: app}]}");
    scene.git.dir.write(
        "config.yaml",
        format!("repositories: {}", "{a: [".repeat(100_000)),
    );
    bridge.until_logged("keeping the last good config");
    announce(&bridge, "alias");
    scene.until_asked(GIT, "app");
}

#[test]
fn idle_connections_are_closed_to_make_room_for_pushes_and_probes() {
    let (scene, bridge) = start("idle");
    let idle = |port, count| (0..count).map(|_| open(port, b"")).collect::<Vec<_>>();
    let mut public = idle(bridge.port, 250);
    let mut admin = idle(bridge.admin_port, 40);
    a_good_push_lands(&scene, &bridge);
    bridge.admin("/healthz").expect(200, &[]);
    for oldest in [public.remove(0), admin.remove(0)] {
        reply(oldest).expect(503, &["too many connections"]);
    }
}

#[test]
fn the_129th_waiter_gets_503_and_the_others_outlast_a_crowd_of_connections() {
    let (scene, bridge) = start("waiters");
    let wait = Bridge::signed(KEY, br#"{"repository": "app", "wait": "10m"}"#);
    let waiters: Vec<TcpStream> = (0..128).map(|_| open(bridge.port, &wait)).collect();
    until("all to wait", || bridge.metric("waiters") == 128.0);
    assert!(
        bridge
            .send(&wait)
            .expect(503, &["128 requests are waiting"])
            .headers
            .contains("retry-after: 1")
    );

    let _idle: Vec<TcpStream> = (0..100).map(|_| open(bridge.port, b"")).collect();
    a_good_push_lands(&scene, &bridge);
    assert!(!waiters.iter().any(is_answered));
    drop(waiters);
    until("those who left to be forgotten", || {
        bridge.metric("waiters") == 0.0
    });
}

#[test]
fn a_flood_of_wrong_signatures_asks_nothing_and_buries_no_good_push() {
    let (scene, bridge) = start("flood");
    source(&scene, "forged");
    thread::scope(|scope| {
        for _ in 0..4 {
            let forge = || {
                bridge
                    .post_as("the wrong key", json!({"repository": "forged"}))
                    .expect(401, &[])
            };
            scope.spawn(move || (0..250).for_each(|_| _ = forge()));
        }
        a_good_push_lands(&scene, &bridge);
    });
    assert_eq!(
        bridge.metric(r#"requests_total{result="unauthorized""#),
        1000.0
    );
    assert_eq!(scene.requested(GIT, "forged"), None);
    let count = |outcome: &str| {
        bridge
            .history()
            .iter()
            .filter(|entry| entry["outcome"] == outcome)
            .count()
    };
    assert_eq!(count("accepted"), 1);
    assert_eq!(count("refused"), 50);
}

#[test]
fn a_flood_of_good_notices_is_merged_and_never_refused() {
    let (_scene, bridge) = start("merged");
    for n in 1..=600 {
        bridge
            .post(json!({"repository": "app", "commit": format!("{n:040x}")}))
            .expect(202, &[]);
    }
    assert_eq!(bridge.metric("open_pushes"), 8.0);
}

#[test]
fn notices_with_the_longest_only_and_paths_crowd_out_each_other_and_no_ordinary_push() {
    let (_scene, bridge) = start("heavy");
    let ordinary = announce(&bridge, "app");
    for n in 0..200 {
        let only = vec![format!("{n:0350}"); 32];
        let paths = ["x".repeat((16 << 10) - 1)];
        bridge
            .post(json!({"repository": "app", "only": only, "paths": paths}))
            .expect(202, &[]);
    }
    // Each holds 27 KiB of the 2 MiB.
    assert_eq!(bridge.metric("open_pushes"), 75.0);
    let id = ordinary.json["id"].as_str().unwrap();
    bridge
        .admin(&format!("/api/pushes/{id}"))
        .expect_outcome("accepted");
}

#[test]
fn a_push_counts_though_its_sender_hangs_up_before_the_reply() {
    let (scene, bridge) = start("hang-up");
    // Stopped, so that it finds each request and the end of its connection together.
    bridge.process.signal("STOP");
    let notices = [0, 20 << 10, 200 << 10].map(|size| Bridge::signed(KEY, &padded(size)));
    let senders = notices.map(|notice| {
        let port = bridge.port;
        thread::spawn(move || open(port, &notice).shutdown(Shutdown::Both))
    });
    pause(200);
    bridge.process.signal("CONT");
    senders.into_iter().for_each(|sender| _ = sender.join());
    until("all to be accepted", || {
        bridge.metric(r#"requests_total{result="accepted""#) == 3.0
    });
    scene.until_asked(GIT, "app");
}

#[test]
fn a_sender_that_closes_only_its_sending_side_gets_its_reply() {
    let (_scene, bridge) = start("half-closed");
    let notice = Bridge::signed(KEY, &padded(0));
    let streams = [&notice[..], &notice[..notice.len() - 1]].map(|bytes| open(bridge.port, bytes));
    streams
        .iter()
        .for_each(|stream| stream.shutdown(Shutdown::Write).unwrap());
    assert_eq!(streams.map(|stream| reply(stream).status), [202, 400]);
}
