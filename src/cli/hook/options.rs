//! What a pusher asks for with `git push -o`.

use crate::{
    api::{OldFailures, Only},
    cli::sending::USUAL_WAIT,
    support::text,
    webhook::plain::wait_time,
};
use std::{env, time::Duration};

const NAMES: [&str; 5] = ["wait", "only", "old-failures", "strict", "verbose"];

#[derive(Debug, Default, PartialEq)]
pub struct Options {
    pub wait: Option<Duration>,
    pub only: Vec<Only>,
    pub old_failures: Option<OldFailures>,
    pub strict: bool,
    pub verbose: bool,
    /// What to tell the pusher about options that have no effect.
    pub complaints: Vec<String>,
}

impl Options {
    pub fn from_env() -> Self {
        let given = (0..).map_while(|n| env::var_os(format!("GIT_PUSH_OPTION_{n}")));
        Self::parse(given.map(|option| option.to_string_lossy().into_owned()))
    }

    /// With a wrong option of ours none counts, as a wait would answer another question than the
    /// pusher's. The push is announced all the same.
    fn parse(given: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut options = Self::default();
        for option in given {
            if let Err(why) = options.take(option.as_ref()) {
                return Self {
                    complaints: vec![format!("not waiting: -o {why}")],
                    ..Self::default()
                };
            }
        }
        let chooses = !options.only.is_empty() || options.old_failures.is_some() || options.strict;
        if chooses && options.wait.is_none() {
            let complaint = "-o only, -o old-failures and -o strict count only with -o wait";
            options.complaints.push(complaint.to_owned());
        }
        options
    }

    fn take(&mut self, option: &str) -> Result<(), String> {
        let (name, value) = match option.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (option, None),
        };
        let shown = text::clip(option, 100);
        match (name, value) {
            ("wait", _) => {
                let time = wait_time(value.unwrap_or(USUAL_WAIT));
                let time = time.map_err(|why| format!("{shown}: the time {why}"))?;
                self.wait = self.wait.or(Some(time));
            }
            ("only", _) => {
                let only = value.unwrap_or_default().parse();
                self.only.push(only.map_err(|why| format!("only: {why}"))?);
            }
            ("old-failures", _) => {
                let choice = OldFailures::parse(value.unwrap_or_default());
                self.old_failures = Some(choice.map_err(|why| format!("{shown}: {why}"))?);
            }
            ("strict", None) => self.strict = true,
            ("strict", Some(_)) => return Err(format!("{shown}: it takes no value")),
            ("retry", None) => {
                let complaint = "passing over -o retry: a new commit has not failed yet. \
                                 `fluxhook notify --retry` is for one that has";
                self.complaints.push(complaint.to_owned());
            }
            ("verbose", None) => self.verbose = true,
            ("exact", None) => {
                let complaint = "passing over -o exact: git push exits 0 whatever the outcome";
                self.complaints.push(complaint.to_owned());
            }
            // It may be for another hook, so at most it gets a hint.
            _ => {
                if let Some(ours) = near_name(name) {
                    self.complaints
                        .push(format!("passing over -o {shown}: did you mean {ours}?"));
                }
            }
        }
        Ok(())
    }
}

fn near_name(name: &str) -> Option<&'static str> {
    let name = text::clip(name, 20).to_lowercase();
    NAMES
        .into_iter()
        .find(|ours| strsim::osa_distance(ours, &name) <= 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_options_are_read_and_those_of_other_hooks_left_alone() {
        let given = [
            "ci.skip",
            "wait=2m",
            "only=web",
            "only=a/b",
            "old-failures=warn",
            "strict",
            "verbose",
        ];
        let expected = Options {
            wait: Some(Duration::from_secs(120)),
            only: vec!["web".parse().unwrap(), "a/b".parse().unwrap()],
            old_failures: Some(OldFailures::Warn),
            strict: true,
            verbose: true,
            complaints: Vec::new(),
        };
        assert_eq!(Options::parse(given), expected);
    }

    #[test]
    fn a_wrong_option_is_named_and_nothing_is_waited_for() {
        for (wrong, named) in [
            ("wait=soon", "-o wait=soon: the time must be"),
            ("only=a/b/c/d", "-o only: \"a/b/c/d\" is not NAME"),
            ("strict=no", "-o strict=no: it takes no value"),
            ("only", "-o only: \"\" is not NAME"),
            (
                "old-failures=skip",
                "-o old-failures=skip: expected fail or warn",
            ),
        ] {
            let options = Options::parse(["wait", wrong]);
            assert!(options.complaints[0].contains(named), "{options:?}");
            assert_eq!(options.wait, None);
        }
    }

    #[test]
    fn a_near_miss_gets_a_hint_and_stops_nothing() {
        let options = Options::parse(["wait", "oldFailures=warn"]);
        assert_eq!(
            options.complaints,
            ["passing over -o oldFailures=warn: did you mean old-failures?"]
        );
        assert_eq!(options.wait, Some(Duration::from_secs(15 * 60)));
        assert!(Options::parse(["wait", "exact"]).complaints[0].contains("-o exact"));
    }
}
