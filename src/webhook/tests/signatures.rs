//! The proofs that a sender holds a key.

use super::*;

#[test]
fn published_signatures_verify() {
    let secret = "It's a Secret to Everybody";
    let github = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let atlassian = "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9";
    for (pairs, body) in [
        (
            [("x-github-event", "push"), ("x-hub-signature-256", github)],
            "Hello, World!",
        ),
        (
            [("x-event-key", "repo:push"), ("x-hub-signature", atlassian)],
            "Hello World!",
        ),
        (
            [
                ("x-event-key", "repo:refs_changed"),
                ("x-hub-signature", atlassian),
            ],
            "Hello World!",
        ),
    ] {
        assert_eq!(
            verify(&headers(&pairs), &mut body.into(), secret, 0),
            Ok(())
        );
    }
}

#[test]
fn standard_webhooks_verify_for_five_minutes_either_way() {
    let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    let id = "msg_p5jXN8AQM9LWM0D4loKWxJek";
    let time = 1_614_265_330;
    let body = r#"{"test": 2432232314}"#;
    let published = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";
    let ours = signature::sign(
        &Secret::new(secret.as_bytes()).unwrap(),
        id,
        time,
        body.as_bytes(),
    );
    assert_eq!(headers(&ours)["webhook-signature"], published);

    let several = format!("v1a,AAAA v1,AAAA {published}");
    for extra in [("accept", "*/*"), ("x-gitlab-event", "Push Hook")] {
        let headers = headers(&[
            ("webhook-id", id),
            ("webhook-timestamp", &time.to_string()),
            ("webhook-signature", &several),
            extra,
        ]);
        let verify_at = |now| verify(&headers, &mut body.into(), secret, now);
        for sign in [-1, 1] {
            assert_eq!(verify_at(time + sign * 300), Ok(()));
            let error = verify_at(time + sign * 301).unwrap_err();
            assert!(error.contains("301 s from our clock"), "{error}");
        }
    }
}

#[test]
fn any_change_to_a_signed_request_is_refused() {
    let check = |pairs: &[(&str, String)], body: &str, secret: &str| {
        verify(&headers(pairs), &mut body.into(), secret, 100)
    };
    cases(|rng| {
        let secret = word(rng, "abc123");
        let body = word(rng, "{}\"ab\n");
        let mut pairs = if rng.bool() {
            let key = Secret::new(secret.as_bytes()).unwrap();
            signature::sign(&key, "id", 100, body.as_bytes()).to_vec()
        } else {
            let digest = hex::encode(hmac(secret.as_bytes(), "", body.as_bytes()));
            vec![("x-signature", format!("sha256={digest}"))]
        };
        assert_eq!(check(&pairs, &body, &secret), Ok(()));
        assert!(check(&pairs, &format!("{body} "), &secret).is_err());
        assert!(check(&pairs, &body, &format!("{secret}x")).is_err());

        let changed = rng.usize(..pairs.len());
        let value = &mut pairs[changed].1;
        let at = rng.usize(..value.len());
        if rng.bool() {
            value.truncate(at);
        } else {
            let other = if &value[at..=at] == "7" { "8" } else { "7" };
            value.replace_range(at..=at, other);
        }
        assert!(check(&pairs, &body, &secret).is_err(), "{pairs:?}");
    });
}

#[test]
fn each_kind_of_bad_signature_has_its_own_reason() {
    let sha1 = format!("sha1={}", sha("a"));
    for (pairs, reason) in [
        (vec![], "plain: no signature: send X-Signature"),
        (
            vec![("x-signature", "sha256=xyz")],
            "plain: X-Signature must hold 64 hex digits",
        ),
        (
            vec![("x-signature", &*format!("sha256={}", "0".repeat(64)))],
            "plain: the signature matches no key",
        ),
        (
            vec![("x-signature", &sha1)],
            "plain: X-Signature must be sha256=<hex>: SHA-1",
        ),
        (
            vec![("webhook-signature", "v1,AAAA"), ("webhook-id", "1")],
            "plain: webhook-timestamp must be",
        ),
        (
            vec![("x-softserve-event", "push")],
            "Soft Serve: no signature in X-SoftServe-Signature: give the webhook a secret",
        ),
        (
            vec![("x-gitea-event", "push"), ("x-gitea-signature", "")],
            "Gitea: no signature in X-Gitea-Signature",
        ),
        (
            vec![("x-github-event", "push"), ("x-hub-signature", &sha1)],
            "GitHub: X-Hub-Signature-256 is missing, and SHA-1",
        ),
        (
            vec![("x-event-key", "repo:push"), ("x-hub-signature", &sha1)],
            "Bitbucket Cloud: X-Hub-Signature must be sha256",
        ),
        (
            vec![("x-gitlab-event", "Push Hook")],
            "GitLab: no webhook-signature or X-Gitlab-Token",
        ),
        (
            vec![
                ("x-gitlab-event", "Push Hook"),
                ("x-gitlab-token", &KEY[1..]),
            ],
            "GitLab: the token matches no key",
        ),
    ] {
        let said = signed(&pairs, "{}");
        assert!(said.starts_with(reason), "{said}");
        assert!(!said.contains(&KEY[1..]), "{said}");
    }
}

#[test]
fn a_key_without_the_prefix_verifies_as_text_and_as_base64() {
    let text = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";
    let as_text = signature::sign(&Secret::new(text.as_bytes()).unwrap(), "1", 100, b"{}");
    // From Python's `standardwebhooks` and the same key, id, time and body.
    let mut as_base64 = as_text.clone();
    as_base64[2].1 = "v1,5Rgl5o1ysQcxdS4s+i2Brr1qftUcXyWtLZZUJjCJpzw=".into();
    assert_ne!(as_text, as_base64);
    for pairs in [as_text, as_base64] {
        assert_eq!(
            verify(&headers(&pairs), &mut "{}".into(), text, 100),
            Ok(())
        );
    }
}

#[test]
fn each_sender_has_its_own_delivery_id() {
    let delivery = |pairs: &[(&str, &str)]| {
        let headers = headers(pairs);
        Format::of(&headers).delivery(&headers)
    };
    for (event, name) in [
        (("x-softserve-event", "push"), "x-softserve-delivery"),
        (("x-forgejo-event", "push"), "x-forgejo-delivery"),
        (("x-gitea-event", "push"), "x-gitea-delivery"),
        (("x-gogs-event", "push"), "x-gogs-delivery"),
        (("x-github-event", "push"), "x-github-delivery"),
        (("x-gitlab-event", "Push Hook"), "idempotency-key"),
        (("x-event-key", "repo:push"), "x-request-uuid"),
        (("x-event-key", "repo:refs_changed"), "x-request-id"),
        (("authorization", "Basic Og=="), "x-vss-activityid"),
        (("accept", "*/*"), "webhook-id"),
    ] {
        assert_eq!(delivery(&[event, (name, "7")]), Some("7".into()), "{name}");
        assert_eq!(delivery(&[event]), None, "{name}");
    }
    let long = format!("a\t{}", "b".repeat(100));
    let shown = format!("a {}…", "b".repeat(62));
    assert_eq!(delivery(&[("webhook-id", &long)]), Some(shown));
}
