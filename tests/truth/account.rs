//! What someone needs to trace a false verdict.

use crate::{
    judge::{Case, Finding},
    lab::ready,
};
use serde_json::Value;

pub fn describe(case: &Case, finding: &Finding, objects: &[Value]) -> String {
    let mut lines = vec![
        format!(
            "=== {:?} in {} at commit {}: {}",
            finding.fault, case.namespace, case.asked, finding.why
        ),
        "--- the commits that bear on it".to_owned(),
    ];
    for place in case.commits[case.asked].first_on_its_way.max(1)..case.commits.len() {
        lines.extend(commit(case, place));
    }
    lines.push("--- the apps that have a flaw or a dependency at this commit".to_owned());
    for (name, app) in &case.commits[case.asked].tree.0 {
        if app.has_flaw() || app.depends_on.is_some() {
            lines.push(format!("{name}: {app:?}"));
        }
    }
    lines.push(format!("--- the reply\n{}", case.reply));
    lines.push(format!("--- the ConfigMaps and pods\n{:?}", case.live.0));
    lines.push("--- Flux's objects, a moment later".to_owned());
    lines.extend(objects.iter().map(object));
    let config = objects.iter().find(|it| it["metadata"]["name"] == "config");
    let record = config.and_then(|it| it["metadata"]["annotations"]["fluxhook/record"].as_str());
    lines.push(format!("--- the record\n{}", record.unwrap_or("none")));
    lines.join("\n")
}

fn commit(case: &Case, place: usize) -> Vec<String> {
    let commit = &case.commits[place];
    let mut lines = vec![format!("{place}: {}", commit.id)];
    for (name, part) in case.changes(place) {
        let old = case.commits[place - 1].tree.version(name, part);
        let new = commit.tree.version(name, part);
        lines.push(format!("    {name} {part:?}: {old:?} -> {new:?}"));
    }
    lines
}

fn object(object: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or("-").replace('\n', " ");
    let ready = ready(object);
    format!(
        "{} {} generation {}: Ready={} at generation {} since {}, {}: {}",
        text(&object["kind"]),
        text(&object["metadata"]["name"]),
        object["metadata"]["generation"],
        text(&ready["status"]),
        ready["observedGeneration"],
        text(&ready["lastTransitionTime"]),
        text(&ready["reason"]),
        text(&ready["message"]),
    )
}
