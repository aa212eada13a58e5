//! Sends a signed notice to a bridge, and again for as long as that may help.

mod error;
mod exchange;

pub use error::Error;

use crate::{
    api::{Notice, Reply, Target},
    config::Secret,
};
use reqwest::Url;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout_at};

/// Lets the bridge's own timeout, which names what is outstanding, come before ours.
const GRACE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Client {
    url: Url,
    secret: Secret,
    /// The file or variable that the key came from.
    origin: String,
}

/// How long a sender stays.
#[derive(Clone, Copy)]
pub enum Patience {
    /// Until the bridge has taken the notice, for this long at most.
    Reach(Duration),
    /// Until the outcome. It gives up after `reach` if no bridge has accepted the wait by then.
    Wait { reach: Duration, wait: Duration },
}

/// What happens on the way to the reply.
pub enum Step<'a> {
    Accepted(&'a Reply),
    Progress(&'a Target),
    Retrying { after: &'a Error, left: Duration },
}

pub struct Answer {
    pub reply: Reply,
    /// The reply as it came, with the fields that a later bridge may add.
    pub json: serde_json::Value,
    /// For a wait: the titles of the objects that the notice itself has reached.
    pub asked: Vec<String>,
}

impl Answer {
    /// Changes the reply in both its forms.
    pub fn amend(&mut self, change: impl FnOnce(&mut Reply)) {
        let fields = |reply: &Reply| match serde_json::to_value(reply) {
            Ok(serde_json::Value::Object(fields)) => fields,
            _ => serde_json::Map::new(),
        };
        let old = fields(&self.reply);
        change(&mut self.reply);
        let mut new = fields(&self.reply);
        if let Some(json) = self.json.as_object_mut() {
            json.retain(|name, _| new.contains_key(name) || !old.contains_key(name));
            new.retain(|name, value| old.get(name) != Some(value));
            json.extend(new);
        }
    }
}

/// When to give up.
struct Deadlines {
    /// No try starts after this.
    tries: Instant,
    /// When the bridge is to answer with whatever it knows.
    wait: Option<Instant>,
}

impl Deadlines {
    fn new(patience: Patience) -> Self {
        let now = Instant::now();
        match patience {
            Patience::Reach(reach) => Self {
                tries: now + reach,
                wait: None,
            },
            Patience::Wait { reach, wait } => Self {
                tries: now + reach,
                wait: Some(now + wait),
            },
        }
    }

    /// A wait that was accepted once outlasts a restart of the bridge.
    fn accepted(&mut self) {
        if let Some(wait) = self.wait {
            self.tries = wait;
        }
    }

    /// When a try that is under way is broken off.
    fn cutoff(&self) -> Instant {
        if self.wait == Some(self.tries) {
            self.tries + GRACE
        } else {
            self.tries
        }
    }
}

impl Client {
    pub fn new(mut url: Url, secret: Secret, origin: String) -> Self {
        // These fail only for a URL with no host, which has no credentials to drop either.
        _ = url.set_username("");
        _ = url.set_password(None);
        Self {
            url,
            secret,
            origin,
        }
    }

    /// Sends a notice, and again after a 503 or a broken connection.
    pub async fn send(
        &self,
        notice: &Notice,
        patience: Patience,
        mut tell: impl FnMut(Step),
    ) -> Result<Answer, Error> {
        let mut deadlines = Deadlines::new(patience);
        let mut pause = FIRST_PAUSE;
        let mut told = None;
        loop {
            let error = match self.try_once(notice, &mut deadlines, &mut tell).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let left = deadlines.tries - Instant::now();
            if !error.is_worth_retrying() || left <= pause {
                return Err(error);
            }
            if told.as_ref() != Some(&error) {
                tell(Step::Retrying {
                    after: &error,
                    left,
                });
                told = Some(error);
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn try_once(
        &self,
        notice: &Notice,
        deadlines: &mut Deadlines,
        tell: &mut impl FnMut(Step),
    ) -> Result<Answer, Error> {
        let out_of_time = |_| Error::OutOfTime { url: self.shown() };
        let wait = deadlines.wait.map(|end| end - Instant::now());
        let posted = timeout_at(deadlines.cutoff(), self.post(notice, wait));
        let response = posted.await.map_err(out_of_time)??;

        let answer = if exchange::is_stream(&response) {
            deadlines.accepted();
            timeout_at(deadlines.cutoff(), self.read_stream(response, tell)).await
        } else {
            timeout_at(deadlines.cutoff(), self.read_whole(response)).await
        };
        answer.map_err(out_of_time)?
    }

    /// The address without its query, which may hold a token.
    fn shown(&self) -> String {
        let origin = self.url.origin().ascii_serialization();
        format!("{origin}{}", self.url.path())
    }
}
