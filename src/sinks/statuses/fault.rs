//! Why a call to a forge failed, and how long the forge wants us to stay away.

use chrono::{DateTime, Utc};
use reqwest::{StatusCode, header::HeaderMap};
use std::time::Duration;

/// For a rate limit that names no time, as GitHub asks.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
/// No forge's window is longer, so a longer wait comes from a wrong clock.
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub cause: Cause,
    /// That of the answer, if the fault is in one.
    pub status: Option<StatusCode>,
    /// From `Retry-After` and its kin.
    pub wait: Option<Duration>,
    /// One harmless line that holds no token.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// No connection.
    Unreachable,
    /// No answer, or a gateway's in place of the forge's. That may be so for one repository alone.
    Unavailable,
    RateLimited,
    /// The forge does not know the token.
    Unauthorized,
    /// The token lacks a permission.
    Forbidden,
    /// The repository or the commit does not exist, or is hidden from the token.
    NotFound,
    /// Any other failure of this one call.
    Rejected,
}

impl Cause {
    /// Whether a call about another repository would fail too.
    pub fn stops_every_call(self) -> bool {
        matches!(
            self,
            Self::Unreachable | Self::RateLimited | Self::Unauthorized
        )
    }

    pub fn may_be_the_token(self) -> bool {
        matches!(self, Self::Unauthorized | Self::Forbidden | Self::NotFound)
    }
}

impl Fault {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self {
            cause,
            status: None,
            wait: None,
            message: message.into(),
        }
    }

    /// Reads an answer that is no success. `said` is the forge's own explanation.
    pub fn of_answer(
        status: StatusCode,
        headers: &HeaderMap,
        said: &str,
        now: DateTime<Utc>,
    ) -> Self {
        let wait = asked_wait(headers, now);
        let cause = match status.as_u16() {
            429 => Cause::RateLimited,
            403 if wait.is_some() || said.contains("rate limit") => Cause::RateLimited,
            401 => Cause::Unauthorized,
            403 => Cause::Forbidden,
            404 => Cause::NotFound,
            407 => Cause::Unreachable,
            408 | 502..=599 => Cause::Unavailable,
            _ => Cause::Rejected,
        };
        let wait = match cause {
            Cause::RateLimited => wait.or(Some(DEFAULT_WAIT)),
            _ => wait,
        };
        let message = if status.is_redirection() {
            format!("{status}, and redirects are not followed: correct `url` or the source's URL")
        } else if said.is_empty() {
            status.to_string()
        } else {
            format!("{status}: {said}")
        };
        Self {
            cause,
            status: Some(status),
            wait,
            message,
        }
    }
}

fn asked_wait(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let date = |name: &str| Some(DateTime::parse_from_rfc2822(header(name)?).ok()?.to_utc());
    // The times in the headers are on the forge's clock.
    let now = date("date").unwrap_or(now);
    let until = |time: DateTime<Utc>| (time - now).to_std().unwrap_or_default();

    let wait = if let Some(retry_after) = header("retry-after") {
        match retry_after.parse() {
            Ok(seconds) => Duration::from_secs(seconds),
            Err(_) => until(date("retry-after")?),
        }
    } else {
        // GitHub's names have the prefix, and GitLab's do not.
        let limit = |name: &str| header(&format!("x-{name}")).or_else(|| header(name));
        if limit("ratelimit-remaining")? != "0" {
            return None;
        }
        let reset = limit("ratelimit-reset")?.parse().ok()?;
        until(DateTime::from_timestamp(reset, 0)?)
    };
    Some(wait.min(LONGEST_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At 1,000,000,000 s after the epoch, which is Sun, 09 Sep 2001 01:46:40 GMT.
    fn fault(status: u16, headers: &[(&'static str, &str)], said: &str) -> Fault {
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            map.insert(*name, value.parse().unwrap());
        }
        let now = DateTime::from_timestamp(1_000_000_000, 0).unwrap();
        Fault::of_answer(StatusCode::from_u16(status).unwrap(), &map, said, now)
    }

    #[test]
    fn every_way_to_name_a_wait_is_honoured() {
        let spent = ("x-ratelimit-remaining", "0");
        let reset = ("x-ratelimit-reset", "1000000090");
        let gitlab_spent = ("ratelimit-remaining", "0");
        let gitlab_reset = ("ratelimit-reset", "1000000030");
        let slow_clock = ("date", "Sun, 09 Sep 2001 01:46:00 GMT");
        for (headers, seconds) in [
            (&[("retry-after", "7")][..], 7),
            (&[("retry-after", "Sun, 09 Sep 2001 01:47:00 GMT")], 20),
            (&[("retry-after", "18446744073709551615")], 3600),
            (&[("retry-after", "soon")], 60),
            (&[spent, reset], 90),
            (&[spent, reset, slow_clock], 130),
            (&[spent, ("x-ratelimit-reset", "5")], 0),
            (&[gitlab_spent, gitlab_reset], 30),
            (&[], 60),
        ] {
            let wait = fault(429, headers, "").wait;
            assert_eq!(wait, Some(Duration::from_secs(seconds)), "{headers:?}");
        }
    }

    #[test]
    fn a_403_is_a_rate_limit_only_if_it_says_so() {
        let reset = ("x-ratelimit-reset", "1000000090");
        let plenty = [("x-ratelimit-remaining", "4999"), reset];
        let spent = [("x-ratelimit-remaining", "0"), reset];
        let secondary = "You have exceeded a secondary rate limit";
        assert_eq!(fault(403, &plenty, "no").cause, Cause::Forbidden);
        assert_eq!(fault(403, &spent, "no").cause, Cause::RateLimited);
        assert_eq!(fault(403, &plenty, secondary).cause, Cause::RateLimited);
    }
}
