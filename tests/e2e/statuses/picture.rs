//! The picture of Gitea in docs/commit-statuses.md.

use super::*;

/// With `SCREENSHOTS=DIR`, opens a pull request of the commits since `base` and saves its page.
pub fn save(gitea: &Gitea, repo: &Repo, base: &str) {
    let Ok(dir) = std::env::var("SCREENSHOTS") else {
        return;
    };
    let repository = format!("{}/{}", Gitea::USER, repo.name);
    let branch = json!({"new_branch_name": "stable", "old_ref_name": base});
    gitea.post(&format!("repos/{repository}/branches"), branch);
    let pull = json!({"title": "Promote to stable", "head": "main", "base": "stable"});
    gitea.post(&format!("repos/{repository}/pulls"), pull);
    until("Gitea to have checked the pull request", || {
        gitea.get(&format!("repos/{repository}/pulls/1"))["mergeable"] == true
    });

    let mut browser = Browser::start();
    browser.set_screen(1500, Scheme::Light);
    browser.open(&format!("{}/{repository}/pulls/1", gitea.url()));
    browser.save_picture(&format!("{dir}/commit-status.png"), 654);
}
