mod cuts;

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
  ci: {}
  soft-serve:
    hosts: ['git@Soft.Test:22']
    repositories: ['team-a/*']
    namespaces: []
    others: ignore
oldFailures: warn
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
    assert!(!config.discovery);
    assert_eq!(config.debounce, Duration::from_millis(250));
    assert_eq!(config.old_failures, OldFailures::Warn);
    assert_eq!(config.scope("ci"), Some(Arc::default()));
    assert_eq!(config.scope("stranger"), None);
    let soft_serve = Scope {
        hosts: Some(vec!["soft.test".into()]),
        repositories: Some(vec!["team-a/*".into()]),
        namespaces: Some(vec![]),
        others: Others::Ignore,
    };
    assert_eq!(config.scope("soft-serve"), Some(Arc::new(soft_serve)));
}

#[test]
fn a_file_with_no_value_is_refused_and_braces_are_the_defaults() {
    for text in [
        "",
        "\n",
        "# nothing yet\n",
        "---\n",
        "---\n# nothing\n---\n",
        "\t\n...\n",
        "null",
        "~",
        "--- ~\n",
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.ends_with("which limit no key, write {}"), "{text:?}");
    }
    let unquoted = Config::parse(b"senders: {ci: {repositories: [*/app]}}").unwrap_err();
    assert!(unquoted.contains("`*` needs quotes"), "{unquoted}");
    for text in ["{}", "# nothing yet\n---\n{ }\n", "repositories:\n"] {
        assert_eq!(parse(text), Ok(Config::default()), "{text:?}");
    }
}

#[test]
fn a_sender_with_no_value_is_refused() {
    for nothing in ["", " ~", " null", " # all", "\n    # hosts: [a]"] {
        let error = parse(&FULL.replace("ci: {}", &format!("ci:{nothing}"))).unwrap_err();
        let expected = "line 10: senders.ci: has no value";
        assert!(error.starts_with(expected), "{nothing:?}: {error}");
    }
    for nothing in ["''", "[]", "{others: }"] {
        let error = parse(&format!("senders: {{ci: {nothing}}}")).unwrap_err();
        assert!(error.starts_with("line 1: senders.ci"), "{error}");
    }
}

#[test]
fn a_reload_drops_senders_only_for_a_config_of_nothing_but_braces() {
    let current = parse(FULL).unwrap();
    // The first two mean the same as `{}`.
    for text in ["repositories:\n", "discovery: true", "{debounce: 2s}"] {
        let error = reparse(text, &current).unwrap_err();
        assert!(error.starts_with("`senders` is gone"), "{text}: {error}");
        assert_eq!(reparse(text, &Config::default()), parse(text));
    }
    for text in ["{}", "# no limits\n{}\n", "senders: {ci: {}}"] {
        assert_eq!(reparse(text, &current), Ok(parse(text).unwrap()), "{text}");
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
        format!("# a comment\n{FULL}")
            .replace('\n', "\r")
            .as_bytes(),
        pasted.as_bytes(),
        format!("\u{feff}---\n{FULL}").as_bytes(),
        &utf16,
        blanks.as_bytes(),
    ] {
        assert_eq!(Config::parse(bytes), parse(FULL));
    }
}

#[test]
fn workloads_are_followed_unless_the_config_says_false() {
    let read = |text: &str| Config::parse(format!("workloads: {text}").as_bytes());
    let times = |text| {
        let patience = read(text).unwrap().workloads?;
        Some((patience.settle.as_secs(), patience.fault.as_secs()))
    };
    for default in ["", "{}", "true", "{settle: 10s, patience: 1m}"] {
        assert_eq!(times(default), Some((10, 60)), "{default}");
    }
    assert_eq!(times("\n  settle: 0s"), Some((0, 60)));
    assert_eq!(times("{patience: 5 min}"), Some((10, 300)));
    for off in ["false", "False", "off", "no"] {
        assert_eq!(times(off), None, "{off}");
    }
    for (text, start) in [
        ("never", "line 1: workloads: "),
        ("10", "line 1: workloads: "),
        ("[settle]", "line 1: workloads: "),
        ("{setle: 1s}", "line 1: workloads.setle: unknown field"),
        ("{settle: 10}", "line 1: workloads.settle: expected a time"),
        (
            "\n  patience: 1h",
            "line 2: workloads.patience: expected a time",
        ),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.starts_with(start), "{text}: {error}");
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
            "Deployment",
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
        (
            "ignore",
            "skip",
            "line 15: senders.soft-serve.others: expected refuse or ignore",
        ),
        (
            "warn",
            "ignore",
            "line 16: oldFailures: expected fail or warn",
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

#[test]
fn no_line_separator_hides_keys_in_a_comment() {
    for separator in "\0\u{b}\u{c}\u{1c}\u{1d}\u{1e}\u{85}\u{2028}\u{2029}".chars() {
        let text = format!("discovery: true\r# scopes{separator}senders: {{}}\n");
        let error = parse(&text).unwrap_err();
        let expected = format!("line 2: the character U+{:04X}", u32::from(separator));
        assert!(error.starts_with(&expected), "{error}");
    }
}

#[test]
fn a_second_document_is_refused() {
    for first in [
        "---\n---",
        "{}\n---",
        "{}\n...",
        "null\n---",
        "discovery: true\n---",
    ] {
        let error = parse(&format!("{first}\nsenders: {{}}\n")).unwrap_err();
        assert!(error.contains("single YAML document"), "{first:?}: {error}");
    }
}

#[test]
fn a_key_given_twice_is_refused_however_it_is_spelt() {
    let labels = "{kind: Kustomization, namespace: a, matchLabels: {1: a, '1': b}}";
    for (text, expected) in [
        (
            "senders: {}\n'senders': {ci: {}}",
            "duplicate mapping key `senders`",
        ),
        (
            "senders: {ci: {hosts: [a], hosts: [b]}}",
            "duplicate mapping key `hosts`",
        ),
        ("senders: {1: {hosts: [a]}, '1': {}}", "`1` is listed twice"),
        (
            "senders: {ci: {hosts: [a]}, !tag ci: {}}",
            "`ci` is listed twice",
        ),
        ("repositories: {1: [], '1': []}", "`1` is listed twice"),
        (
            &format!("repositories: {{a: [{labels}]}}"),
            "`1` is listed twice",
        ),
    ] {
        let error = parse(text).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}
