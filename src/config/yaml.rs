//! The grammar of `config.yaml`, and errors that name the line and the key.

use super::{Config, Pick, Scope, Selector};
use crate::{
    git,
    model::{Kind, is_name},
    text,
};
use serde::Deserialize;
use serde_saphyr::{Spanned, UserMessageFormatter};
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// Longer, and a push would outlive the time for which it is followed.
const LONGEST_DEBOUNCE: Duration = Duration::from_secs(10 * 60);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct File {
    repositories: Option<BTreeMap<String, Entries>>,
    discovery: Option<bool>,
    debounce: Option<Spanned<String>>,
    #[serde(deserialize_with = "present")]
    senders: Limit<BTreeMap<String, Option<Sender>>>,
}

type Entries = Spanned<Option<Vec<Spanned<Entry>>>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Entry {
    kind: Spanned<String>,
    namespace: Spanned<String>,
    name: Option<Spanned<String>>,
    match_labels: Option<BTreeMap<String, String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Sender {
    #[serde(deserialize_with = "present")]
    hosts: Limit<Vec<String>>,
    #[serde(deserialize_with = "present")]
    repositories: Limit<Vec<String>>,
    #[serde(deserialize_with = "present")]
    namespaces: Limit<Vec<String>>,
}

/// A key whose absence allows everything: absent, written with no value, or written with one.
type Limit<T> = Option<Spanned<Option<T>>>;

fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

pub fn parse(text: &str) -> Result<Config, String> {
    let file = read(text)?;
    let mut config = Config::default();
    config.discovery = file.discovery.unwrap_or(config.discovery);
    if let Some(debounce) = file.debounce {
        let parsed = humantime::parse_duration(debounce.value.trim())
            .ok()
            .filter(|time| *time <= LONGEST_DEBOUNCE);
        config.debounce = parsed.ok_or_else(|| {
            at(
                &debounce,
                "debounce",
                "expected a time from 0s to 10m, such as 500ms",
            )
        })?;
    }
    for (written, entries) in file.repositories.unwrap_or_default() {
        let key = format!("repositories.{}", text::printable(&written));
        let selectors = entries.value.iter().flatten().enumerate();
        let selectors = selectors
            .map(|(n, entry)| selector(entry, &format!("{key}[{n}]")))
            .collect::<Result<_, _>>()?;
        if config
            .repositories
            .insert(git::repository_name(&written).to_owned(), selectors)
            .is_some()
        {
            return Err(at(
                &entries,
                &key,
                "listed twice: `.git` and outer slashes are not part of a name",
            ));
        }
    }
    if let Some(senders) = limit(file.senders, "senders")? {
        let scopes = senders
            .into_iter()
            .map(|(name, sender)| Ok((name.clone(), scope(sender.unwrap_or_default(), &name)?)));
        config.senders = Some(scopes.collect::<Result<_, String>>()?);
    }
    Ok(config)
}

fn read(text: &str) -> Result<File, String> {
    let is_blank = |line: &str| {
        matches!(
            line.split('#').next().unwrap_or_default().trim(),
            "" | "---" | "..."
        )
    };
    if text.lines().all(is_blank) {
        return Ok(File::default());
    }
    let mut track = serde_path_to_error::Track::new();
    let file = serde_saphyr::with_deserializer_from_str(text, |yaml| {
        Option::<File>::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    });
    file.map(Option::unwrap_or_default).map_err(|error| {
        use serde_saphyr::MessageFormatter;
        let line = error
            .location()
            .map(|location| format!("line {}: ", location.line()))
            .unwrap_or_default();
        // `Spanned` reads itself as a struct with a field `value`, which is no key of ours.
        let key = track
            .path()
            .to_string()
            .replace(".value", "")
            .replace(".?", "");
        let key = if matches!(&*key, "" | "." | "?") {
            String::new()
        } else {
            format!("{key}: ")
        };
        let message = format!(
            "{line}{key}{}",
            UserMessageFormatter.format_message(error.without_snippet())
        );
        let message = message
            .replace("sequence start", "a list, such as [a, b]")
            .replace("mapping start", "keys with values");
        text::printable(&text::clip(&message, 300)).into_owned()
    })
}

fn selector(entry: &Spanned<Entry>, key: &str) -> Result<Selector, String> {
    let Entry {
        kind,
        namespace,
        name,
        match_labels,
    } = &entry.value;
    let known = Kind::ALL
        .into_iter()
        .find(|known| known.as_str().eq_ignore_ascii_case(kind.value.trim()));
    let kind = known.ok_or_else(|| {
        at(
            kind,
            &format!("{key}.kind"),
            "expected GitRepository or Kustomization",
        )
    })?;
    let object_name = |name: &Spanned<String>, field: &str| {
        let value = name.value.trim();
        let expected = "expected a Kubernetes name: lower-case letters, digits, `-` and `.`";
        is_name(value)
            .then(|| value.to_owned())
            .ok_or_else(|| at(name, &format!("{key}.{field}"), expected))
    };
    let pick = match (name, match_labels) {
        (Some(name), None) => Pick::Name(object_name(name, "name")?),
        (None, Some(labels)) => Pick::Labels(labels.clone()),
        _ => return Err(at(entry, key, "give either `name` or `matchLabels`")),
    };
    Ok(Selector {
        kind,
        namespace: object_name(namespace, "namespace")?,
        pick,
    })
}

fn scope(sender: Sender, name: &str) -> Result<Arc<Scope>, String> {
    let list = |list: Limit<Vec<String>>, field: &str, clean: fn(&str) -> String| {
        let list = limit(list, &format!("senders.{}.{field}", text::printable(name)))?;
        Ok::<_, String>(list.map(|list| list.iter().map(|item| clean(item)).collect()))
    };
    Ok(Arc::new(Scope {
        hosts: list(sender.hosts, "hosts", git::host_name)?,
        repositories: list(sender.repositories, "repositories", |name| {
            git::repository_name(name).to_owned()
        })?,
        namespaces: list(sender.namespaces, "namespaces", |name| {
            name.trim().to_owned()
        })?,
        others: super::Others::default(),
    }))
}

/// A limit whose items were all commented out must not silently come to allow everything.
fn limit<T>(limit: Limit<T>, key: &str) -> Result<Option<T>, String> {
    match limit {
        Some(empty @ Spanned { value: None, .. }) => Err(at(
            &empty,
            key,
            "has no value: remove the key to allow everything, or fill it in",
        )),
        other => Ok(other.and_then(|limit| limit.value)),
    }
}

fn at<T>(place: &Spanned<T>, key: &str, problem: &str) -> String {
    format!("line {}: {key}: {problem}", place.referenced.line())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: &str = "\
repositories:
  /config.git:
    - {kind: gitrepository, namespace: infra, name: config}
    - kind: Kustomization
      namespace: apps
      matchLabels: {tier: web, canary: true}
discovery: false
debounce: 250ms
senders:
  ci:
  soft-serve:
    hosts: ['git@Soft.Test:22']
    repositories: ['team-a/*']
    namespaces: []
";

    #[test]
    fn every_key_is_read() {
        let config = parse(FULL).unwrap();
        let targets: Vec<String> = config.repositories["config"]
            .iter()
            .map(ToString::to_string)
            .collect();
        assert_eq!(
            targets,
            [
                "GitRepository infra/config",
                "Kustomization apps/{canary=true,tier=web}"
            ]
        );
        assert_eq!(
            (config.discovery, config.debounce),
            (false, Duration::from_millis(250))
        );
        assert_eq!(config.scope("ci"), Some(Arc::default()));
        assert_eq!(config.scope("stranger"), None);
        let soft = config.scope("soft-serve").unwrap();
        assert_eq!(
            (soft.hosts.clone(), soft.namespaces.clone()),
            (Some(vec!["soft.test".into()]), Some(vec![]))
        );
        assert!(
            soft.has_repository("team-a/x/y", false) && !soft.has_repository("Team-A/x", false)
        );
    }

    #[test]
    fn an_empty_file_is_the_defaults() {
        for text in [
            "",
            "\n",
            "# nothing yet\n",
            "---\n",
            "{}",
            "null",
            "repositories:\n",
        ] {
            assert_eq!(parse(text), Ok(Config::default()), "{text:?}");
        }
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let crlf = FULL.replace('\n', "\r\n");
        let utf16: Vec<u8> = format!("\u{feff}{crlf}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let blanks = format!("\n\n{}\n \n", FULL.replace('\n', " \t\n"));
        let pasted = FULL.replace("  ", "\u{a0} ").replace(": ", ":\u{a0}");
        for bytes in [
            crlf.as_bytes(),
            pasted.as_bytes(),
            format!("\u{feff}---\n{FULL}").as_bytes(),
            &utf16,
            blanks.as_bytes(),
        ] {
            assert_eq!(Config::parse(bytes), parse(FULL));
        }
    }

    #[test]
    fn an_error_names_the_line_and_the_key() {
        for (from, to, start) in [
            ("discovery", "discover", "line 7: discover: unknown field"),
            ("false", "maybe", "line 7: discovery: "),
            ("250ms", "250", "line 8: debounce: expected a time"),
            ("250ms", "11m", "line 8: debounce: expected a time"),
            (
                "gitrepository",
                "HelmRelease",
                "line 3: repositories./config.git[0].kind: expected GitRepository or",
            ),
            (
                "name: config",
                "name: Config",
                "line 3: repositories./config.git[0].name: expected a Kubernetes name",
            ),
            (
                ", name: config",
                "",
                "line 3: repositories./config.git[0]: give either",
            ),
            (
                "namespace: infra, ",
                "",
                "line 3: repositories./config.git[0]: missing field `namespace`",
            ),
            (
                "matchLabels",
                "labels",
                "line 6: repositories./config.git[1].labels: unknown field",
            ),
            (
                "discovery",
                "  config: []\ndiscovery",
                "line 7: repositories.config: listed twice",
            ),
            (
                "namespaces: []",
                "namespaces:",
                "line 14: senders.soft-serve.namespaces: has no value",
            ),
            (
                "['team-a/*']",
                "team-a",
                "line 13: senders.soft-serve.repositories: expected a list",
            ),
            ("debounce: 250ms", "discovery: true", "line 8: "),
        ] {
            let error = parse(&FULL.replacen(from, to, 1)).unwrap_err();
            assert!(error.starts_with(start), "{from} -> {to}: {error}");
        }
        assert!(
            parse("senders:\n")
                .unwrap_err()
                .contains("senders: has no value")
        );
    }

    #[test]
    fn deep_and_exploding_yaml_is_refused() {
        let deep = format!("repositories: {}", "[".repeat(100_000));
        let merges: String = (1..30)
            .map(|n| format!("  s{n}: &s{n} {{<<: [*s{0}, *s{0}, *s{0}]}}\n", n - 1))
            .collect();
        for text in [
            deep,
            format!("senders:\n  s0: &s0 {{hosts: [a]}}\n{merges}"),
        ] {
            assert!(parse(&text).unwrap_err().starts_with("line "));
        }
    }
}
