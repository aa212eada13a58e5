//! Configs that were cut short, at every byte.

use crate::config::{Config, statuses::Forge};

const IN_LINES: &str = "\
# Who may deploy – and what.
---
debounce: 2s
repositories:
  config:
    - {kind: GitRepository, namespace: infra, name: config}
senders:
  ci:
    # The runners.
    namespaces: [apps, 'web-*']
  admin: {}
  team-a:
    others: ignore
    hosts: [git.test]
    repositories:
      - 'shared/*-a'
      - team-a*x
    namespaces:
      - \"team-a-*\"
statuses:
  - host: git.test
    type: gitea
    token: forge
    repositories: ['team-a/*']
    details: false
";

/// As the manual advises: `senders` first, and each sender and each entry in braces.
const IN_BRACES: &str = "\
# Who may deploy – and what.
senders:
  ci: {namespaces: [apps, web-*]}
  team-a: {
    others: ignore,
    hosts: [git.test],
    repositories: [shared/*-a, team-a*x],
    namespaces: [team-a-*]
    }
statuses:
  - {host: git.test, type: gitea, token: forge, repositories: [team-a/*], details: false}
debounce: 2s
";

/// Each cut that is taken in place of `current` and `differs` from the whole, by its last line.
fn taken(text: &str, current: &Config, differs: fn(&Config, &Config) -> bool) -> Vec<String> {
    let whole = Config::parse(text.as_bytes()).unwrap();
    let mut last_lines = Vec::new();
    for length in 0..text.len() {
        let cut = &text.as_bytes()[..length];
        if Config::reparse(cut, current).is_ok_and(|config| differs(&config, &whole)) {
            let kept = String::from_utf8_lossy(cut);
            let last_line = kept.trim_end().lines().last().unwrap_or_default();
            last_lines.push(last_line.trim().to_owned());
        }
    }
    last_lines.dedup();
    last_lines
}

/// Whether some key counts, with another scope than it should have.
fn changes_a_key(cut: &Config, whole: &Config) -> bool {
    ["ci", "admin", "team-a", "stranger"].iter().any(|sender| {
        let scope = cut.scope(sender);
        scope.is_some() && scope != whole.scope(sender)
    })
}

fn changes_a_forge(cut: &Config, whole: &Config) -> bool {
    let is_whole = |forge: &Forge| whole.statuses.forges.contains(forge);
    !cut.statuses.forges.iter().all(is_whole)
}

#[test]
fn a_reload_changes_a_key_only_if_cut_after_one_of_its_fields_or_in_an_unquoted_item() {
    let current = Config::parse(IN_LINES.as_bytes()).unwrap();
    let mut expected = ["others: ignore", "hosts: [git.test]", "- 'shared/*-a'"]
        .map(String::from)
        .to_vec();
    // Among these, `team-a*` allows more than the whole item does.
    let item = "- team-a*x";
    expected.extend((3..=item.len()).map(|length| item[..length].to_owned()));
    assert_eq!(taken(IN_LINES, &current, changes_a_key), expected);
}

#[test]
fn a_forge_loses_the_limits_that_follow_its_required_fields() {
    let current = Config::parse(IN_LINES.as_bytes()).unwrap();
    assert_eq!(
        taken(IN_LINES, &current, changes_a_forge),
        [
            "token: f",
            "token: fo",
            "token: for",
            "token: forg",
            "token: forge",
            "repositories: ['team-a/*']"
        ]
    );
}

#[test]
fn at_the_start_nothing_shows_that_senders_followed_the_cut() {
    let has_no_senders = |cut: &Config, _: &Config| cut.senders.is_none();
    let cuts = taken(IN_LINES, &Config::default(), has_no_senders);
    assert_eq!(cuts[0], "debounce:");
    assert_eq!(
        cuts[cuts.len() - 1],
        IN_LINES.lines().nth(5).unwrap().trim()
    );
}

#[test]
fn with_senders_first_and_braces_no_cut_changes_a_key_or_a_forge() {
    let whole = Config::parse(IN_BRACES.as_bytes()).unwrap();
    for current in [Config::default(), whole] {
        assert_eq!(taken(IN_BRACES, &current, changes_a_key), [""; 0]);
        assert_eq!(taken(IN_BRACES, &current, changes_a_forge), [""; 0]);
    }
}
