//! Workloads that Helm or a health check waits for.

use super::*;

impl Shop {
    /// Writes the release `shop`, whose chart has a Deployment for each of these names and tags.
    fn put_release(&self, tags: &[(&str, &str)], spec: Value) {
        let template = "{{ range .Values.objects }}\n---\n{{ toYaml . }}\n{{ end }}";
        let chart = Chart::new("shop", "1.0.0").with_file("templates/objects.yaml", template);
        chart.write(&self.repo.dir, "chart");
        let objects = Vec::from_iter(tags.iter().map(|(name, tag)| deployment(name, tag).0));
        let release = Manifest::release_from_git("shop", "app", "chart");
        self.put(&release.values(json!({"objects": objects})).with(spec));
    }

    fn with_release(name: &str) -> Self {
        let shop = Self::empty(name);
        shop.put_release(&[("web", "1")], json!({}));
        shop.deploy().expect(0, &[&shop.title("Deployment", "web")]);
        shop
    }

    /// The cause is told while Flux waits, and again in the failure of this object.
    #[track_caller]
    fn expect_failure_of(&self, kind: &str, name: &str, cause: &str) {
        let ran = self.deploy();
        let cause = format!(
            "{} is not running: {cause}",
            self.title("Deployment", "web")
        );
        ran.expect(1, &[&format!(" s  {cause}")]);
        let failed = format!("{} failed at", self.title(kind, name));
        let mut lines = ran.stdout.lines().chain(ran.stderr.lines());
        assert!(
            lines.any(|line| line.contains(&failed) && line.contains(&cause)),
            "{ran:?}"
        );
    }
}

#[test]
fn a_releases_failure_has_the_cause_even_after_a_rollback() {
    let shop = Shop::with_release("rollback");
    let upgrade = json!({"timeout": "20s", "remediation": {"remediateLastFailure": true}});
    shop.put_release(&[("web", "v2")], json!({"upgrade": upgrade}));
    shop.expect_failure_of(RELEASE, "shop", "container app: ErrImagePull");
    let web = shop.site.scene.get("Deployment", "web");
    assert_eq!(
        web["spec"]["template"]["spec"]["containers"][0]["image"],
        image("1")
    );

    let unrelated = shop.deploy();
    let old = [
        "was already failing since main@",
        "not running: container app",
    ];
    unrelated.expect(0, &old);
}

#[test]
fn a_health_checks_failure_has_the_cause() {
    let shop = Shop::empty("wait");
    shop.site
        .scene
        .edit("apps", json!({"wait": true, "timeout": "30s"}));
    let from = json!({"envFrom": [{"secretRef": {"name": "key"}}]});
    shop.put(&deployment("web", "1").with_container(from));
    shop.expect_failure_of(
        KUSTOMIZATION,
        "apps",
        "container app: CreateContainerConfigError",
    );
}

#[test]
fn a_crash_soon_after_ready_fails_though_flux_may_pass_it() {
    let shop = Shop::with_release("helm-crash");
    shop.site
        .scene
        .edit("apps", json!({"wait": true, "timeout": "60s"}));
    shop.put_release(&[("web", "2-crash-when-ready")], json!({"timeout": "20s"}));
    shop.deploy().expect(1, &["failed after", "exit code 3"]);
}

#[test]
fn a_deployment_that_a_release_has_taken_over_is_followed() {
    let shop = Shop::open("adopted");
    // The lab's Kustomization does not prune, so Helm finds it there.
    shop.repo.remove(&deployment("web", "1").path_in("apps"));
    shop.put_release(&[("web", "v2")], json!({"install": {"disableWait": true}}));
    let failed = format!("{} failed", shop.title("Deployment", "web"));
    shop.deploy().expect(1, &[&failed, "ErrImagePull"]);
}

#[test]
fn a_deployment_that_a_failed_upgrade_has_left_behind_holds_nothing_back() {
    let shop = Shop::with_release("leftover");
    shop.put_release(&[("web", "1"), ("extra", "v1")], json!({"timeout": "10s"}));
    shop.deploy().expect(1, &["ErrImagePull"]);

    shop.put_release(&[("web", "2")], json!({}));
    shop.deploy().expect(0, &["applied"]);
    assert_eq!(
        shop.site.scene.get("Deployment", "extra")["kind"],
        "Deployment"
    );
    assert_eq!(shop.serving("web"), [image("2")]);
}
