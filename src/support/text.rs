//! Text from outside: files as people save them, and strings on their way to a terminal.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use std::{borrow::Cow, error::Error, fmt::Write};

/// Decodes a text file: UTF-8, or UTF-16 as Windows tools write it, without its byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    // A byte order mark decides. Without one, this is the rule that YAML prescribes.
    let unmarked = match bytes {
        [1..=0x7f, 0, ..] => UTF_16LE,
        [0, 1..=0x7f, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, is_malformed) = unmarked.decode(bytes);
    if is_malformed {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
        return Err(format!(
            "line {}: not valid {}; save the file as UTF-8",
            line_at(&text, offset),
            encoding.name()
        ));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The number of the line that holds the byte at `offset`. A line ends with LF, CRLF or CR.
pub fn line_at(text: &str, offset: usize) -> usize {
    let before = &text[..offset];
    1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count()
}

/// Whether a character could move a terminal's cursor, start a new log line or reorder the text
/// around it.
pub fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes `text` one harmless line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(is_control) {
        text.replace(is_control, " ").into()
    } else {
        text.into()
    }
}

/// Spells out each control character but the line feed, as JSON does: `\u001b`. Every log line,
/// JSON reply and page passes through this on its way out. JSON keeps its meaning.
pub fn escape_controls(text: String) -> String {
    let is_unsafe = |c: char| c != '\n' && is_control(c);
    if !text.contains(is_unsafe) {
        return text;
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Cuts `text` to `most` characters and marks the cut.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// The same with `most` bytes, for text that is kept: a character may take four.
pub fn clip_bytes(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    [&text[..text.floor_char_boundary(most)], "…"].concat()
}

/// Cuts from the middle: an error begins with the object and ends with the cause.
pub fn shorten(text: &str, longest: usize) -> String {
    let length = text.chars().count();
    if length <= longest {
        return text.to_owned();
    }
    let kept_at_end = longest * 2 / 5;
    let start: String = text.chars().take(longest - kept_at_end - 1).collect();
    let end: String = text.chars().skip(length - kept_at_end).collect();
    format!("{start}…{end}")
}

/// The innermost cause of an error. HTTP clients wrap "connection refused" in layers that add
/// nothing.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let mut innermost = error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    innermost.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_common_encoding_gives_the_same_text() {
        let text = "naïve: 1\r\n";
        for bom in ["", "\u{feff}"] {
            let marked = format!("{bom}{text}");
            let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [marked.as_bytes(), &little, &big] {
                assert_eq!(decode(bytes).unwrap(), text);
            }
        }
    }

    #[test]
    fn another_encoding_is_named_by_its_line() {
        assert_eq!(
            decode(b"a: 1\nb: caf\xe9\n").unwrap_err(),
            "line 2: not valid UTF-8; save the file as UTF-8"
        );
    }

    #[test]
    fn escapes_and_line_ends_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\r\nb\u{202e}c"), "a [2J  b c");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("äöü", 2), "äö…");
        assert_eq!(clip("äöü", 3), "äöü");
    }

    #[test]
    fn escaped_json_has_no_control_character_and_means_the_same() {
        let message = "a\x1b\x7f\u{9b}\\\u{202e}é\n";
        let json = escape_controls(serde_json::to_string(message).unwrap());
        assert_eq!(json, r#""a\u001b\u007f\u009b\\\u202eé\n""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), message);
    }

    #[test]
    fn clipping_by_bytes_splits_no_character() {
        assert_eq!(clip_bytes("äöü", 5), "äö…");
        assert_eq!(clip_bytes("äöü", 6), "äöü");
    }
}
