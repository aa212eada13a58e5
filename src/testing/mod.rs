//! What the unit tests share.

mod layers;
pub mod workloads;

use crate::{
    config::Config,
    git::{Commit, Ref},
    kinds::{self, GIT_REPOSITORY, Item, KUSTOMIZATION, Manifest},
    model::{Feed, Key, Kind, Object, View},
    webhook::{Push, Update},
};
use fastrand::Rng;
use serde_json::{Value, json};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Checks a property with 300 fixed seeds, or `$SEEDS`, and names those that fail. `$FIRST_SEED`
/// is where they begin.
pub fn cases(property: impl Fn(&mut Rng)) {
    seeded(300, property);
}

/// The same with another number of seeds, for a property that is slow to check.
pub fn seeded(count: u64, property: impl Fn(&mut Rng)) {
    let number = |name: &str| Some(std::env::var(name).ok()?.parse::<u64>().unwrap());
    let first = number("FIRST_SEED").unwrap_or(0);
    let seeds = first..first + number("SEEDS").unwrap_or(count);
    let fails = |seed: &u64| {
        catch_unwind(AssertUnwindSafe(|| property(&mut Rng::with_seed(*seed)))).is_err()
    };
    let failing: Vec<u64> = seeds.filter(fails).take(10).collect();
    assert!(failing.is_empty(), "seeds {failing:?}");
}

/// One to twelve of these characters.
pub fn word(rng: &mut Rng, alphabet: &str) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..rng.usize(1..=12))
        .map(|_| alphabet[rng.usize(..alphabet.len())])
        .collect()
}

/// The config with this text, or with none the defaults.
pub fn config(text: &str) -> Config {
    if text.is_empty() {
        return Config::default();
    }
    Config::parse(text.as_bytes()).unwrap()
}

/// A commit id that repeats a short one, such as `a` or `0042`.
pub fn sha(short: &str) -> String {
    short.chars().cycle().take(40).collect()
}

pub fn revision(short: &str) -> String {
    format!("main@sha1:{}", sha(short))
}

/// `name` is in namespace `default` unless it has a slash.
pub fn key(kind: Kind, name: &str) -> Key {
    let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
    Key::new(kind, namespace, name)
}

/// A ready GitRepository on branch `main` at commit `a`, whose repository has its name.
pub fn source(name: &str) -> Value {
    let url = format!("https://git.test/{}.git", key(GIT_REPOSITORY, name).name());
    manifest(
        GIT_REPOSITORY,
        name,
        json!({"url": url, "ref": {"branch": "main"}}),
        json!({"artifact": {"revision": revision("a")}}),
    )
}

/// A ready Kustomization that has applied commit `a` of a source.
pub fn kustomization(name: &str, source: &str) -> Value {
    let source = key(GIT_REPOSITORY, source);
    let spec = json!({"sourceRef": {"kind": "GitRepository", "namespace": source.namespace(), "name": source.name()}});
    manifest(
        KUSTOMIZATION,
        name,
        spec,
        json!({"lastAppliedRevision": revision("a"), "lastAttemptedRevision": revision("a")}),
    )
}

/// An object that is ready.
pub fn manifest(kind: Kind, name: &str, spec: Value, status: Value) -> Value {
    let key = key(kind, name);
    let metadata = json!({"namespace": key.namespace(), "name": key.name(), "generation": 1});
    let ready = json!({"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}});
    with(
        json!({"kind": kind.name, "metadata": metadata, "spec": spec, "status": status}),
        ready,
    )
}

/// A JSON merge patch.
pub fn with(base: Value, patch: Value) -> Value {
    let Value::Object(patch) = patch else {
        return patch;
    };
    let mut base = if let Value::Object(base) = base {
        base
    } else {
        Default::default()
    };
    for (name, value) in patch {
        let old = base.remove(&name).unwrap_or_default();
        base.extend((!value.is_null()).then(|| (name, with(old, value))));
    }
    base.into()
}

/// Reads a manifest as a watch would.
pub fn object(manifest: &Value) -> Object {
    let read = read(manifest);
    assert_eq!(read.unreadable, None, "{manifest}");
    *read.object
}

/// The same for one that may be unreadable.
pub fn read(manifest: &Value) -> Manifest {
    match serde_json::from_str(&manifest.to_string()).unwrap() {
        Item::Read(manifest) => manifest,
        Item::OfUnknownKind(_) => panic!("an unknown kind: {manifest}"),
    }
}

/// Every kind in all namespaces.
pub fn feeds() -> Vec<Feed> {
    Feed::all(kinds::all(), &[])
}

pub fn view(manifests: &[Value]) -> View {
    let mut view = View::default();
    for manifest in manifests {
        view.put(object(manifest));
    }
    for feed in feeds() {
        view.coverage.set(&feed, Ok(()));
    }
    view
}

/// A push of one ref; an empty part is absent.
pub fn push(repository: &str, reference: &str, before: &str, commit: &str) -> Push {
    let reference = Some(reference)
        .filter(|name| !name.is_empty())
        .map(Ref::parse);
    let update = Update {
        reference,
        before: Commit::parse(&sha(before)),
        commit: Commit::parse(&sha(commit)),
        ..Update::default()
    };
    Push {
        updates: vec![update],
        ..Push::any(repository)
    }
}
