//! The records that wait for their turn to be written.

use crate::{
    engine::Action,
    model::{Key, Record},
    support::{
        limits,
        pool::{Lane, Pool, Rank},
    },
};
use std::collections::BTreeMap;

pub struct Writes {
    /// Each with the version that its source must still have.
    waiting: BTreeMap<Key, Box<(u64, Record)>>,
    pool: Pool<Key>,
}

impl Default for Writes {
    fn default() -> Self {
        Self {
            waiting: BTreeMap::new(),
            pool: Pool::new(limits::RECORD_WRITES),
        }
    }
}

impl Writes {
    pub fn push(&mut self, source: &Key, version: u64, record: Record, rank: Rank) {
        let lane = Lane::new(rank, source.namespace(), source.name());
        self.pool.push(lane, source.clone());
        self.waiting
            .insert(source.clone(), Box::new((version, record)));
    }

    /// The next write to send.
    pub fn poll(&mut self) -> Option<Action> {
        let source = self.pool.begin(|key| self.waiting.contains_key(key))?;
        let (version, record) = *self.waiting.remove(&source)?;
        Some(Action::WriteRecord {
            source,
            version,
            record,
        })
    }

    pub fn end(&mut self, source: &Key) {
        self.pool.end(source);
    }
}
