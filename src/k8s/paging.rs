//! Going from one page of a list to the next, and giving up a list that does not end.

use super::call::CallError;
use crate::{model::Digest, support::limits};
use std::collections::BTreeSet;
use tokio::time::Instant;

pub struct Paging {
    deadline: Instant,
    /// The `continue` tokens so far.
    tokens: BTreeSet<Digest>,
}

impl Paging {
    pub fn begin() -> Self {
        Self {
            deadline: Instant::now() + limits::LIST_TIME,
            tokens: BTreeSet::new(),
        }
    }

    /// Takes a page's `continue`. Returns the token to ask with next, or `None` after the last page.
    pub fn next(&mut self, token: Option<String>) -> Result<Option<String>, CallError> {
        let Some(token) = token.filter(|token| !token.is_empty()) else {
            return Ok(None);
        };
        if !self.tokens.insert(Digest::of(&token)) {
            return Err(CallError::unanswered("a list repeats its pages"));
        }
        if Instant::now() >= self.deadline {
            let time = humantime::format_duration(limits::LIST_TIME);
            let message = format!("a list has not ended in {time}");
            return Err(CallError::unanswered(message));
        }
        Ok(Some(token))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_comes_back_to_a_page_is_given_up() {
        let mut paging = Paging::begin();
        let goes_on = ["a", "b", "a"].map(|token| paging.next(Some(token.into())).is_ok());
        assert_eq!(goes_on, [true, true, false]);
    }

    #[test]
    fn a_list_that_is_out_of_time_may_only_end() {
        let mut paging = Paging::begin();
        paging.deadline = Instant::now();
        assert!(paging.next(Some("a".into())).is_err());
        assert!(matches!(paging.next(Some(String::new())), Ok(None)));
    }
}
