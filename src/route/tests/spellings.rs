//! One repository under several spellings.

use super::*;
use crate::{
    git::Location,
    testing::{cases, word},
};

fn azure(organisation: &str, project: &str, repository: &str) -> Vec<String> {
    let (o, p, r) = (organisation, project.replace(' ', "%20"), repository);
    let mut urls = vec![
        format!("https://{o}@dev.azure.com/{o}/{p}/_git/{r}"),
        format!("git@ssh.dev.azure.com:v3/{o}/{p}/{r}"),
        format!("https://{o}.visualstudio.com/{p}/_git/{r}"),
        format!("https://{o}.visualstudio.com/DefaultCollection/{p}/_git/{r}"),
        format!("ssh://{o}@vs-ssh.visualstudio.com:22/v3/{o}/{p}/{r}"),
    ];
    if p == r {
        urls.push(format!("https://dev.azure.com/{o}/_git/{r}"));
        urls.push(format!("https://{o}.visualstudio.com/_git/{r}"));
    }
    urls
}

fn bitbucket(project: &str, slug: &str) -> Vec<String> {
    vec![
        format!("https://git.test/scm/{}/{slug}.git", project.to_uppercase()),
        format!("ssh://git@git.test:7999/{project}/{slug}.git"),
    ]
}

/// A source for each URL: `ns/s0`, `ns/s1` and so on.
fn sources(urls: &[impl AsRef<str>]) -> Vec<Value> {
    let numbered = urls.iter().enumerate();
    numbered
        .map(|(index, url)| at(&format!("ns/s{index}"), url.as_ref()))
        .collect()
}

fn first(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("ns/s{index}")).collect()
}

/// What a webhook or `notify` makes of a URL, and what someone may copy from it.
fn names(url: &str) -> [String; 3] {
    let location = Location::parse(url).unwrap();
    let escaped = location.path.replace(' ', "%20");
    [location.name().into(), location.path.into(), escaped]
}

fn scoped(scope: &str) -> String {
    format!("senders: {{s: {{{scope}}}}}")
}

#[test]
fn each_spelling_finds_the_sources_of_all_and_no_neighbour() {
    cases(|rng| {
        let [owner, repository] = [(); 2].map(|()| word(rng, "ab1"));
        let project = rng.choice([&*repository, "My Shop", "scm", "v3"]).unwrap();
        let (mut urls, neighbours) = if rng.bool() {
            let neighbours = [azure(&owner, "x", &repository), azure(&owner, project, "x")];
            (azure(&owner, project, &repository), neighbours)
        } else {
            let neighbours = [bitbucket("x", &repository), bitbucket(&owner, "x")];
            (bitbucket(&owner, &repository), neighbours)
        };
        let expected = first(urls.len());
        let pushed = names(rng.choice(&urls).unwrap());
        urls.extend(neighbours.concat());
        for name in pushed {
            assert_eq!(
                targets(&main_of(&name), "", &sources(&urls)),
                expected,
                "{name}"
            );
        }
    });
}

#[test]
fn repositories_that_only_look_alike_stay_apart() {
    for (name, url) in [
        (
            "acme/shop/_git/app",
            "https://other.visualstudio.com/shop/_git/app",
        ),
        (
            "acme/shop/_git/app",
            "git@ssh.dev.azure.com:v3/other/shop/app",
        ),
        ("acme/acme/_git/app", "https://dev.azure.com/acme/_git/app"),
        (
            "Test/shop/_git/app",
            "https://tfs.test/DefaultCollection/shop/_git/app",
        ),
        ("one/scm/ops/app", "https://git.test/two/scm/ops/app"),
        ("ops/app", "https://git.test/a/b/scm/ops/app"),
        ("ops%2Fapp%2F", "https://git.test/ops/app"),
    ] {
        assert_eq!(
            targets(&main_of(name), "", &sources(&[url])),
            first(0),
            "{name}"
        );
    }
}

#[test]
fn a_folder_a_proxy_or_an_escape_hides_no_source() {
    for (name, url) in [
        ("OPS/app", "https://git.test/bitbucket/scm/ops/app.git"),
        ("bitbucket/scm/ops/app", "ssh://git.test/ops/app.git"),
        ("scm/~ann/app", "ssh://git.test/%7Eann/app.git"),
        ("acme/shop/_git/app", "ssh://proxy.test/v3/acme/shop/app"),
        (
            "tfs/Main/My%20Shop/_git/app",
            "ssh://tfs.test/tfs/main/My%20Shop/_git/app",
        ),
        ("caf%c3%a9", "https://git.test/caf%C3%A9"),
        ("100%25", "https://git.test/100%2525"),
    ] {
        assert_eq!(
            targets(&main_of(name), "", &sources(&[url])),
            first(1),
            "{name}"
        );
    }
}

#[test]
fn a_name_in_the_config_holds_under_every_spelling() {
    for urls in [azure("acme", "My Shop", "app"), bitbucket("ops", "app")] {
        let mut objects = sources(&urls);
        objects.push(at("ns/mirror", "https://mirror.test/copy"));
        let entry = "{kind: GitRepository, namespace: ns, name: mirror}";
        for listed in urls.iter().flat_map(|url| names(url)) {
            let config = format!("repositories: {{'{listed}': [{entry}]}}");
            for [name, ..] in urls.iter().map(|url| names(url)) {
                let found = targets(&main_of(&name), &config, &objects);
                assert_eq!(found, ["ns/mirror"], "{name} as {listed}");
            }
        }
    }
}

#[test]
fn a_listed_kustomization_brings_a_source_that_is_spelt_otherwise() {
    let config = "repositories: {ops/app: [{kind: Kustomization, namespace: ns, name: web}]}";
    let objects = [
        at("ns/app", "https://git.test/scm/ops/app"),
        kustomization("ns/web", "ns/app"),
    ];
    assert_eq!(
        targets(&main_of("ops/app"), config, &objects),
        ["ns/app", "ns/web"]
    );
    let view = view(&objects);
    let reach = Reach::new(
        Arc::new(testing::config(config)),
        vec![Arc::default()],
        false,
    );
    let source = view.origins().next().unwrap();
    assert_eq!(reach.listed_beside(source, &view).len(), 1);
}

#[test]
fn a_scope_reaches_the_same_sources_however_the_push_is_spelt() {
    let azure = azure("acme", "My Shop", "app");
    let bitbucket = bitbucket("ops", "app");
    let all = [0, 1, 2, 3, 4];
    for (urls, scope, expected) in [
        (
            &azure,
            "repositories: ['acme/My Shop/*', 'v3/acme/My Shop/*']",
            &all[..],
        ),
        (&azure, "repositories: ['acme/My%20Shop/*']", &all),
        (&azure, "repositories: ['v3/acme/*']", &all),
        (&azure, "repositories: ['acme/*']", &[0]),
        (&azure, "repositories: ['My Shop/_git/app']", &[2]),
        (
            &azure,
            "repositories: ['acme/other/*', 'v3/other/*', 'acme/%2A']",
            &[],
        ),
        (&azure, "hosts: [dev.azure.com]", &[0, 1]),
        (&azure, "hosts: [ssh.dev.azure.com]", &[1]),
        (&azure, "hosts: [acme.visualstudio.com]", &[2, 3]),
        (&bitbucket, "repositories: ['ops/*', 'scm/ops/*']", &[0, 1]),
        (&bitbucket, "repositories: ['scm/ops/*']", &[0]),
        (&bitbucket, "repositories: ['ops/*']", &[1]),
    ] {
        let expected = Vec::from_iter(expected.iter().map(|index| format!("ns/s{index}")));
        for name in urls.iter().flat_map(|url| names(url)) {
            let plan = plan(&main_of(&name), &scoped(scope), &sources(urls));
            assert_eq!(plan.is_err(), expected.is_empty(), "{name} with {scope}");
            assert_eq!(
                named(&plan.unwrap_or_default()),
                expected,
                "{name} with {scope}"
            );
        }
    }
}

fn named(plan: &Plan) -> Vec<String> {
    let name = |target: &Target| format!("ns/{}", target.key.name());
    plan.targets().iter().map(name).collect()
}

#[test]
fn no_spelling_reaches_what_a_scope_forbids() {
    for (scope, forbidden) in [
        // Another organisation's project has our organisation's name.
        (
            "repositories: ['acme/*']",
            "https://dev.azure.com/other/acme/_git/app",
        ),
        (
            "repositories: ['acme/*'], hosts: [dev.azure.com]",
            "https://other.visualstudio.com/acme/_git/app",
        ),
        // Our project has its organisation's name.
        (
            "repositories: ['acme/*', 'v3/acme/acme/*']",
            "https://acme.visualstudio.com/hr/_git/app",
        ),
        (
            "repositories: ['acme/*', 'v3/acme/acme/*']",
            "git@ssh.dev.azure.com:v3/acme/hr/app",
        ),
        (
            "hosts: [acme.visualstudio.com]",
            "https://dev.azure.com/other/shop/_git/app",
        ),
        // Groups on GitLab.
        ("repositories: ['ops/*']", "https://git.test/scm/ops/app"),
        ("repositories: ['a/scm/*']", "https://git.test/ops/app"),
        (
            "repositories: ['acme/shop/*']",
            "https://git.test/v3/acme/shop/app",
        ),
        ("repositories: ['ops%2Fa%3Fp']", "https://git.test/ops/app"),
    ] {
        let mut pushed = names(forbidden).to_vec();
        pushed.extend(pushed.clone().iter().flat_map(|it| git::spellings(it)));
        pushed.extend(["a/scm/ops/app".into(), "ops%2Fapp".into()]);
        let objects = sources(&[forbidden]);
        for name in &pushed {
            let push = Push {
                any_case: true,
                aliases: pushed.clone(),
                ..main_of(name)
            };
            let plan = plan(&push, &scoped(scope), &objects).unwrap_or_default();
            assert_eq!(named(&plan), first(0), "{name} with {scope}");
        }
    }
}

#[test]
fn a_name_in_the_config_that_the_scope_forbids_is_not_reached_by_another_spelling() {
    let entry = "{kind: GitRepository, namespace: ns, name: s0}";
    let config =
        scoped("repositories: ['ops/*']") + &format!("\nrepositories: {{scm/ops/app: [{entry}]}}");
    for name in ["ops/app", "scm/ops/app"] {
        let objects = sources(&["https://git.test/theirs"]);
        assert_eq!(targets(&main_of(name), &config, &objects), first(0));
    }
}

#[test]
fn a_source_is_followed_for_just_the_keys_whose_push_asks_it() {
    let urls = [azure("acme", "shop", "app"), bitbucket("ops", "app")].concat();
    let view = view(&sources(&urls));
    cases(|rng| {
        let mut name = || names(rng.choice(&urls).unwrap())[1].to_lowercase();
        let (allowed, listed) = (name().replace("app", "*"), name());
        let config = testing::config(&format!(
            "senders: {{s: {{repositories: ['{allowed}']}}}}\nrepositories: {{{listed}: []}}"
        ));
        let scope = config.scope("s").unwrap();
        let reach = Reach::new(Arc::new(config.clone()), vec![scope.clone()], false);
        for source in view.origins() {
            let push = main_of(source.origin.as_ref().unwrap().location.name());
            let plan = route(&push, &scope, &config, &view).unwrap_or_default();
            assert_eq!(
                reach.is_pushable(source, &view),
                plan.asked().any(|key| *key == source.key),
                "{} with {allowed} and {listed}",
                source.key
            );
        }
    });
}

#[test]
fn a_servers_name_covers_its_host_for_ssh() {
    let objects = sources(&[
        "ssh://git@ssh.github.com:443/o/app",
        "https://git.test/o/app",
    ]);
    let push = Push {
        host: Some("github.com".into()),
        ..main_of("o/app")
    };
    assert_eq!(targets(&push, "", &objects), ["ns/s0", "ns/s1 OtherHost"]);
    assert_eq!(
        targets(&push, &scoped("hosts: [github.com]"), &objects),
        ["ns/s0"]
    );
}

#[test]
fn a_repository_has_one_row_with_all_of_its_sources() {
    let view = view(&sources(
        &[azure("acme", "shop", "app"), bitbucket("ops", "app")].concat(),
    ));
    let config = Config::default();
    let row = |name| format!("{name} {}", mapping::sources(name, &config, &view).len());
    let rows = Vec::from_iter(repositories(&config, &view).into_iter().map(row));
    assert_eq!(rows, ["acme/shop/_git/app 5", "ops/app 2"]);
}
