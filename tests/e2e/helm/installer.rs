//! The installer's script in docs/migrating.md.

use crate::lab::*;
use serde_json::json;
use std::{env, path::Path, process::Command};

fn install_wiki(platform: &Platform, bridge: &Bridge, release: &Manifest) -> Ran {
    platform.repo.dir.write("apps/wiki.yaml", release.text());
    let script = sample("migrating.md", "sh", "Install wiki")
        .replace("/etc/fluxhook/key", bridge.key_file().to_str().unwrap())
        .replace("--ref master", "--ref main")
        .replace("/apps/", &format!("/{}/", platform.scene.namespace));
    let binary = fluxhook();
    let folder = Path::new(binary.get_program()).parent().unwrap();
    let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).current_dir(&*platform.repo.dir);
    shell.env_clear().env("PATH", path);
    run(shell.env("FLUXHOOK_URL", bridge.url()))
}

#[test]
fn an_installer_hears_of_its_own_release_only() {
    let platform = Platform::new("installer");
    let other = platform.put_app("other");
    platform.deploy();
    let bridge = platform.scene.bridge();
    let wiki = Manifest::release_from_oci("wiki", "other");

    let ran = install_wiki(
        &platform,
        &bridge,
        &wiki.clone().values(json!({"broken": true})),
    );
    ran.expect(0, &[TEMPLATE_ERROR]);
    assert!(!ran.stdout.contains("wiki is installed"), "{ran:?}");

    platform.put(
        &other
            .values(json!({"hang": true}))
            .with(json!({"timeout": "30s"})),
    );
    platform.repo.git(&["add", "--all"]);
    install_wiki(&platform, &bridge, &wiki).expect(0, &["wiki is installed"]);
    assert_eq!(platform.scene.value("wiki"), "default");
}
