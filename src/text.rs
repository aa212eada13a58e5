//! Text from outside: files as people save them, and strings on their way to a terminal.

use std::{borrow::Cow, error::Error};

/// Decodes a text file: UTF-8, or UTF-16 as Windows tools write it, without its byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks::<2>();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units)
            .ok()
            .filter(|_| rest.is_empty())
            .ok_or("it is not valid UTF-16".to_owned())
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let line = 1 + bytes
                .iter()
                .take(error.utf8_error().valid_up_to())
                .filter(|&&byte| byte == b'\n')
                .count();
            format!("line {line}: not valid UTF-8; save the file as UTF-8")
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The number of the line that holds the byte at `offset`. A line ends with LF, CRLF or CR.
pub fn line_at(text: &str, offset: usize) -> usize {
    let before = &text[..offset];
    1 + before.matches(['\r', '\n']).count() - before.matches("\r\n").count()
}

/// Decodes `%XX` escapes in place, so that a large form needs no second buffer, and returns the new length.
pub fn percent_decode(bytes: &mut [u8]) -> usize {
    let (mut read, mut written) = (0, 0);
    while let Some(&byte) = bytes.get(read) {
        let mut decoded = [byte];
        let digits = bytes.get(read + 1..read + 3).filter(|_| byte == b'%');
        let escaped =
            digits.is_some_and(|digits| hex::decode_to_slice(digits, &mut decoded).is_ok());
        bytes[written] = decoded[0];
        read += if escaped { 3 } else { 1 };
        written += 1;
    }
    written
}

/// Whether a character could move a terminal's cursor, start a new log line or reorder the text around it.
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

/// Cuts `text` to `most` characters and marks the cut.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// The innermost cause of an error: HTTP clients wrap "connection refused" in layers that add nothing.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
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
}
