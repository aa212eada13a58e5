//! A list that forgets its oldest items.

use crate::support::limits;
use std::ops::Deref;

pub struct Recent<T>(Vec<T>);

impl<T> Recent<T> {
    pub fn push(&mut self, item: T) {
        if self.0.len() >= limits::RECENT {
            self.0.remove(0);
        }
        // Most hold an item or two, and there are thousands.
        self.0.reserve_exact(1);
        self.0.push(item);
    }

    /// Removes and returns the oldest item that is `wanted`.
    pub fn take(&mut self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        let place = self.0.iter().position(wanted)?;
        Some(self.0.remove(place))
    }
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for Recent<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}
