//! Reading YAML so that nothing in a file is lost, with errors that name the line and the key.

use crate::support::text;
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, IgnoredAny};
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};
use std::{collections::BTreeMap, fmt, marker::PhantomData};

/// Characters kept of an error, which may quote the file.
const LONGEST_ERROR: usize = 300;

/// Reads a file's one document; `None` if it has none, or one with no value.
pub fn read<T: DeserializeOwned>(text: &str) -> Result<Option<T>, String> {
    check_characters(text)?;
    let mut track = serde_path_to_error::Track::new();
    let document = serde_saphyr::with_deserializer_from_str(text, |yaml| {
        Option::<T>::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    });
    match document {
        Ok(document) => Ok(document),
        Err(_) if has_only_empty_documents(text) => Ok(None),
        Err(error) => Err(describe(&error, &track.path())),
    }
}

/// Whether the document is `{}`.
pub fn has_no_keys(text: &str) -> bool {
    matches!(read::<Named<IgnoredAny>>(text), Ok(Some(keys)) if keys.0.is_empty())
}

fn has_only_empty_documents(text: &str) -> bool {
    serde_saphyr::from_multiple::<IgnoredAny>(text).is_ok_and(|documents| documents.is_empty())
}

/// YAML may end its input at NUL, and lets a comment run on past characters that editors show as
/// the end of a line. Either would hide keys that the file's author sees.
fn check_characters(text: &str) -> Result<(), String> {
    let misleads = |c: char| {
        matches!(
            c,
            '\0' | '\u{b}' | '\u{c}' | '\u{1c}'..='\u{1e}' | '\u{85}' | '\u{2028}' | '\u{2029}'
        )
    };
    let Some((offset, character)) = text.char_indices().find(|(_, c)| misleads(*c)) else {
        return Ok(());
    };
    Err(format!(
        "line {}: the character U+{:04X} could hide what follows it: remove it, or save the file \
         as UTF-8 with ordinary line ends",
        text::line_at(text, offset),
        u32::from(character)
    ))
}

fn describe(error: &serde_saphyr::Error, path: &serde_path_to_error::Path) -> String {
    let mut message = String::new();
    if let Some(location) = error.location() {
        message += &format!("line {}: ", location.line());
    }
    // `Spanned` reads itself as a struct with a field `value`, which is no key of ours.
    let key = path.to_string().replace(".value", "").replace(".?", "");
    if !matches!(key.as_str(), "" | "." | "?") {
        message += &format!("{key}: ");
    }
    message += &UserMessageFormatter
        .format_message(error.without_snippet())
        .replace("sequence start", "a list, such as [a, b]")
        .replace(
            "reference to unknown value",
            "text that begins with `*` needs quotes",
        )
        .replace("mapping start", "keys with values");
    text::printable(&text::clip(&message, LONGEST_ERROR)).into_owned()
}

/// An error about the value at `place`.
pub fn at<T>(place: &Spanned<T>, key: &str, problem: &str) -> String {
    format!("line {}: {key}: {problem}", place.referenced.line())
}

/// A key whose absence allows everything: absent, written with no value, or written with one.
/// Read it with [`present`].
pub type Limit<T> = Option<Spanned<Option<T>>>;

/// Tells a key that has no value from one that is absent.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A limit whose items were all commented out must not silently come to allow everything.
pub fn limit<T>(limit: Limit<T>, key: &str) -> Result<Option<T>, String> {
    let Some(written) = limit else {
        return Ok(None);
    };
    if written.value.is_none() {
        let problem = "has no value: remove the key to allow everything, or fill it in";
        return Err(at(&written, key, problem));
    }
    Ok(written.value)
}

/// Values by name. To YAML, `1` and `"1"` are two keys, and in a plain map the second would
/// replace the first.
pub struct Named<T>(pub BTreeMap<String, T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(NamedVisitor(PhantomData))
    }
}

struct NamedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for NamedVisitor<T> {
    type Value = Named<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("keys with values")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Named<T>, A::Error> {
        let mut values = BTreeMap::new();
        while let Some(name) = entries.next_key::<String>()? {
            if values.contains_key(&name) {
                return Err(de::Error::custom(format!("`{name}` is listed twice")));
            }
            values.insert(name, entries.next_value()?);
        }
        Ok(Named(values))
    }
}
