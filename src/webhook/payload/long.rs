//! Strings that are too long for any field.
//!
//! The JSON parser copies a string that it reads. If that is of the wrong type, its error quotes it,
//! at up to six bytes for each, and several times over.

use super::is_json;
use crate::support::limits;

/// Overwrites each such string of a JSON body with a shorter one that is still too long. So a field
/// that we read gets the same answer, and any other is passed over as before.
pub fn shorten_strings(body: &mut [u8]) {
    if body.len() <= limits::JSON_STRING || !is_json(body) {
        return;
    }
    let mut rest = body;
    while let Some(quote) = memchr::memchr(b'"', rest) {
        rest = &mut rest[quote + 1..];
        let Some(end) = closing_quote(rest) else {
            // The parser is to find that it does not end, without collecting it.
            if rest.len() > limits::JSON_STRING {
                rest.fill(b' ');
            }
            return;
        };
        if end > limits::JSON_STRING {
            let kept = limits::PATHS + 1;
            rest[..kept].fill(b'x');
            rest[kept] = b'"';
            rest[kept + 1..=end].fill(b' ');
        }
        rest = &mut rest[end + 1..];
    }
}

fn closing_quote(string: &[u8]) -> Option<usize> {
    let mut place = 0;
    loop {
        place += memchr::memchr2(b'"', b'\\', string.get(place..)?)?;
        if string[place] == b'"' {
            return Some(place);
        }
        place += 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn only_strings_that_no_field_can_hold_are_shortened() {
        let longest_path = "\x01".repeat(limits::PATHS - 1);
        let long = "é\"\\".repeat(limits::JSON_STRING);
        let notice = |long: &str| json!({"a": "\\", "b": long, "c": [longest_path, 1]});
        let mut body = notice(&long).to_string().into_bytes();
        shorten_strings(&mut body);
        let read: Value = serde_json::from_slice(&body).unwrap();
        assert!(read == notice(&"x".repeat(limits::PATHS + 1)));
    }

    #[test]
    fn a_string_that_does_not_end_stays_an_error() {
        let mut body = format!("{{\"a\": \"{}\\", "x".repeat(limits::JSON_STRING)).into_bytes();
        shorten_strings(&mut body);
        assert!(serde_json::from_slice::<Value>(&body).unwrap_err().is_eof());
    }
}
