//! A real browser, which can reach nothing but loopback.

use super::{Scratch, on_path, run};
use std::{env, process::Command};

/// Opens a page with these extra arguments, and returns what the browser prints.
pub fn browse(url: &str, args: &[&str]) -> String {
    let program = match env::var_os("CHROMIUM") {
        Some(program) => program.into(),
        None => on_path("chromium").expect("chromium is missing: run `make setup`"),
    };
    let profile = Scratch::new();
    let mut browser = Command::new(program);
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-proxy-server",
        "--hide-scrollbars",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]);
    browser.arg(format!("--user-data-dir={}", profile.display()));
    // Chromium does not start as root with its sandbox.
    if run(Command::new("id").arg("-u")).ok() == "0" {
        browser.arg("--no-sandbox");
    }
    run(browser.args(args).arg(url)).ok()
}
