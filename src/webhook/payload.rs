//! Reading JSON and forms in bounded memory, with errors that name the field and never quote the body.

use super::Notice;
use crate::{
    git::{self, Commit, Location, Ref},
    limits,
    push::{Push, Update},
    report::Why,
    text,
};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, IgnoredAny};
use std::{fmt, marker::PhantomData, ops::Deref};

pub fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    if !is_json(body) {
        return Err("the body must be a JSON object".into());
    }
    check_depth(body)?;
    // Tracking the path allocates for every key, so it is left to a second reading of the rare bad body.
    serde_json::from_slice(body).map_err(|error| {
        if !error.is_data() {
            return format!("invalid JSON: {error}");
        }
        let tracked = serde_path_to_error::deserialize::<_, T>(
            &mut serde_json::Deserializer::from_slice(body),
        );
        let path = tracked
            .err()
            .map(|error| error.path().to_string())
            .unwrap_or_default();
        let message = error.to_string();
        match message
            .rsplit_once(" at line ")
            .map_or(&*message, |(message, _)| message)
            .rsplit_once(", expected ")
        {
            Some((_, expected)) => {
                format!(
                    "`{path}` must be {}",
                    expected
                        .strip_prefix("struct ")
                        .map_or(expected, |_| "an object")
                )
            }
            None => message,
        }
    })
}

pub fn is_json(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"{")
}

fn check_depth(body: &[u8]) -> Result<(), String> {
    let (mut depth, mut quoted, mut escaped) = (0_usize, false, false);
    for byte in body {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted && depth == limits::JSON_DEPTH => {
                return Err(format!(
                    "the JSON is nested more than {} deep",
                    limits::JSON_DEPTH
                ));
            }
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// Decodes one form key or value in place.
fn form_decode(bytes: &mut [u8]) -> &[u8] {
    bytes
        .iter_mut()
        .filter(|byte| **byte == b'+')
        .for_each(|byte| *byte = b' ');
    let length = text::percent_decode(bytes);
    &bytes[..length]
}

/// The values of the named fields of a form; empty for those that it lacks.
pub fn form<const N: usize>(mut body: Vec<u8>, names: [&str; N]) -> Result<[Text; N], String> {
    let mut values = std::array::from_fn(|_| Text::default());
    for field in body.split_mut(|&byte| byte == b'&') {
        let mut parts = field.splitn_mut(2, |&byte| byte == b'=');
        let (Some(key), Some(value)) = (parts.next(), parts.next()) else {
            continue;
        };
        let key = form_decode(key);
        if let Some(n) = names.iter().position(|name| name.as_bytes() == key) {
            let text = str::from_utf8(form_decode(value)).ok().and_then(Text::new);
            values[n] = text.ok_or_else(|| format!("`{}` must be {}", names[n], Text::EXPECTED))?;
        }
    }
    Ok(values)
}

/// If the body is a form with one field `payload`, replaces it with that field's value.
pub fn unwrap_form(body: &mut Vec<u8>) {
    const FIELD: &[u8] = b"payload=";
    if body.starts_with(FIELD) {
        body.drain(..FIELD.len());
        let end = body
            .iter()
            .position(|&byte| byte == b'&')
            .unwrap_or(body.len());
        let length = form_decode(&mut body[..end]).len();
        body.truncate(length);
    }
}

/// A short string with no control characters. Absent, `null` and `""` are all empty.
#[derive(Debug, Default, PartialEq)]
pub struct Text(String);

impl Text {
    const EXPECTED: &str = "a string of one line and at most 1024 bytes";

    fn new(text: &str) -> Option<Self> {
        let text = text.trim();
        (text.len() <= limits::FIELD && !text.contains(text::is_control))
            .then(|| Self(text.to_owned()))
    }

    pub fn given(&self) -> Option<&str> {
        Some(&**self).filter(|text| !text.is_empty())
    }

    pub fn required(&self, field: &str) -> Result<&str, String> {
        self.given().ok_or_else(|| format!("`{field}` is missing"))
    }

    pub fn commit(&self, field: &str) -> Result<Option<Commit>, String> {
        let parse = |text| {
            Commit::parse(text)
                .ok_or_else(|| format!("`{field}` must be a commit id of 7 to 64 hex digits"))
        };
        self.given().map(parse).transpose()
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

/// The refs of a notice that carries several.
pub type Refs<T> = First<T, { limits::REFS }>;

impl<T> Refs<T> {
    pub fn updates(
        &self,
        read: impl Fn(&T) -> Result<Update, String>,
    ) -> Result<Vec<Update>, String> {
        if self.more {
            Ok(vec![Update::default()])
        } else {
            self.items.iter().map(read).collect()
        }
    }
}

/// An object of which only `id` matters.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct WithId {
    pub id: Text,
}

/// The `ref`, `before` and `after` that most hosts send. For a tag, `after` may be the tag's own id: `peeled` is the
/// commit behind it, where the host says.
pub fn update(
    reference: &Text,
    before: &Text,
    after: &Text,
    peeled: Option<&Text>,
) -> Result<Update, String> {
    let reference = Ref::parse(reference.required("ref")?);
    let after = after.commit("after")?;
    let moved_tag =
        matches!(reference, Ref::Tag(_)) && after.as_ref().is_some_and(|after| !after.is_zero());
    let peeled = peeled
        .filter(|_| moved_tag)
        .and_then(|text| Commit::parse(text));
    let unpeeled = moved_tag && peeled.is_none();
    Ok(Update {
        reference: Some(reference),
        before: before.commit("before")?,
        commit: peeled.or(after),
        unpeeled,
    })
}

/// A push to the repository `name`, which `field` holds and these URLs clone.
pub fn push<'t>(
    (field, name): (&str, &str),
    urls: impl IntoIterator<Item = &'t Text>,
    updates: Vec<Update>,
) -> Result<Push, String> {
    let repository = git::repository_name(name).to_owned();
    if repository.is_empty() {
        return Err(format!("`{field}` is missing"));
    }
    let mut aliases: Vec<String> = urls
        .into_iter()
        .filter_map(|url| Some(Location::parse(url)?.path.into()))
        .collect();
    aliases.retain(|alias| *alias != repository);
    aliases.dedup();
    Ok(Push {
        repository,
        aliases,
        updates,
        ..Push::default()
    })
}

/// A push from a forge, which speaks after the ref has moved and ignores letter case in names.
pub fn from_forge(push: Push) -> Notice {
    if push.updates.is_empty() {
        return Notice::Other(Why::new(
            "NoRefs",
            "the push moved no branch or tag, so nothing was asked",
        ));
    }
    Notice::Push(Push {
        any_case: true,
        landed: true,
        ..push
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{cases, word};

    fn encode(text: &str, rng: &mut fastrand::Rng) -> String {
        let escape = |byte: u8| match byte {
            b' ' if rng.bool() => "+".to_owned(),
            b'a'..=b'z' => char::from(byte).to_string(),
            _ if rng.bool() => format!("%{byte:02x}"),
            _ => format!("%{byte:02X}"),
        };
        text.bytes().map(escape).collect()
    }

    #[test]
    fn a_form_gives_back_what_was_encoded() {
        cases(|rng| {
            let value = format!("x{}x", word(rng, "ab &=+%[é"));
            let body = format!(
                "other=%00&junk&{}={}&z=",
                encode("a[b]", rng),
                encode(&value, rng)
            );
            assert_eq!(
                form(body.into(), ["a[b]", "absent"]).unwrap(),
                [Text(value.clone()), Text::default()]
            );
            let mut wrapped = format!("payload={}", encode(&value, rng)).into_bytes();
            unwrap_form(&mut wrapped);
            assert_eq!(wrapped, value.as_bytes());
        });
    }

    #[test]
    fn a_broken_escape_stays_as_it_is() {
        assert_eq!(&*form(b"a=%zz%4%".into(), ["a"]).unwrap()[0], "%zz%4%");
        assert_eq!(
            form(b"a=%ff".into(), ["a"]).unwrap_err(),
            format!("`a` must be {}", Text::EXPECTED)
        );
        assert!(Text::EXPECTED.contains(&limits::FIELD.to_string()));
    }

    #[test]
    fn only_real_nesting_counts_as_depth() {
        let nested = |depth| format!("{{\"a\":{}{}}}", "[".repeat(depth), "]".repeat(depth));
        assert!(json::<WithId>(nested(63).as_bytes()).is_ok());
        assert!(json::<WithId>(nested(64).as_bytes()).is_err_and(|why| why.contains("nested")));
        assert!(
            json::<WithId>(format!("{{\"a\":\"\\\"{}\"}}", "[".repeat(100)).as_bytes()).is_ok()
        );
    }
}
