//! The types of a payload's fields, which bound what a sender can make us hold.

use crate::{
    git::{Commit, Paths},
    support::{limits, text},
};
use serde::de::{self, Deserialize, Deserializer, IgnoredAny};
use std::{fmt, marker::PhantomData, ops::Deref};

/// A short string with no control characters. Absent, `null` and `""` are all empty.
#[derive(Debug, Default, PartialEq)]
pub struct Text(String);

impl Text {
    pub(super) const EXPECTED: &str = "a string of one line and at most 1024 bytes";

    pub(super) fn new(text: &str) -> Option<Self> {
        let text = text.trim();
        if text.len() > limits::FIELD || text.contains(text::is_control) {
            return None;
        }
        Some(Self(text.to_owned()))
    }

    pub fn given(&self) -> Option<&str> {
        if self.is_empty() { None } else { Some(self) }
    }

    pub fn required(&self, field: &str) -> Result<&str, String> {
        self.given().ok_or_else(|| format!("`{field}` is missing"))
    }

    pub fn commit(&self, field: &str) -> Result<Option<Commit>, String> {
        if self.is_empty() {
            return Ok(None);
        }
        match Commit::parse(self) {
            Some(commit) => Ok(Some(commit)),
            None => Err(format!(
                "`{field}` must be a commit id of 7 to 64 hex digits"
            )),
        }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(Text::EXPECTED)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Text, E> {
                Text::new(text).ok_or_else(|| E::invalid_length(text.len(), &self))
            }

            fn visit_unit<E>(self) -> Result<Text, E> {
                Ok(Text::default())
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

/// The first `N` items of a list; the rest are passed over unread.
pub struct First<T, const N: usize> {
    pub items: Vec<T>,
    pub more: bool,
}

impl<T, const N: usize> Default for First<T, N> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            more: false,
        }
    }
}

impl<'de, T: Deserialize<'de>, const N: usize> Deserialize<'de> for First<T, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T, const N: usize>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>, const N: usize> de::Visitor<'de> for Visitor<T, N> {
            type Value = First<T, N>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(
                self,
                mut list: A,
            ) -> Result<Self::Value, A::Error> {
                let mut first = First::default();
                while first.items.len() < N {
                    let Some(item) = list.next_element()? else {
                        return Ok(first);
                    };
                    first.items.push(item);
                }
                while list.next_element::<IgnoredAny>()?.is_some() {
                    first.more = true;
                }
                Ok(first)
            }

            fn visit_unit<E>(self) -> Result<Self::Value, E> {
                Ok(First::default())
            }
        }
        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

/// A list of files. Any character may be in a file's name, and none is ever shown. It is `None` if
/// it is absent or too long.
#[derive(Default)]
pub struct Files(pub Option<Paths>);

impl<'de> Deserialize<'de> for Files {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Files;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Files, A::Error> {
                let mut paths = Vec::new();
                let mut size = 0;
                while let Some(path) = list.next_element::<String>()? {
                    size += path.len() + 1;
                    if size > limits::PATHS {
                        while list.next_element::<IgnoredAny>()?.is_some() {}
                        return Ok(Files(None));
                    }
                    paths.push(path);
                }
                Ok(Files(Some(Paths::from_iter(paths))))
            }

            fn visit_unit<E>(self) -> Result<Files, E> {
                Ok(Files(None))
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

/// An object of which only `id` matters.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct WithId {
    pub id: Text,
}
