//! Form bodies. They are decoded in place, so that a large one needs no second buffer.

use super::Text;

/// The values of the named fields of a form; empty for those that it lacks.
pub fn form<const N: usize>(mut body: Vec<u8>, names: [&str; N]) -> Result<[Text; N], String> {
    let mut values = std::array::from_fn(|_| Text::default());
    for field in body.split_mut(|&byte| byte == b'&') {
        let Some(equals) = field.iter().position(|&byte| byte == b'=') else {
            continue;
        };
        let key = decode(&mut field[..equals]);
        let Some(index) = names.iter().position(|name| name.as_bytes() == key) else {
            continue;
        };
        let value = decode(&mut field[equals + 1..]);
        let Some(text) = str::from_utf8(value).ok().and_then(Text::new) else {
            return Err(format!("`{}` must be {}", names[index], Text::EXPECTED));
        };
        values[index] = text;
    }
    Ok(values)
}

/// If the body is a form with one field `payload`, replaces it with that field's value.
pub fn unwrap_form(body: &mut Vec<u8>) {
    const FIELD: &[u8] = b"payload=";
    if !body.starts_with(FIELD) {
        return;
    }
    body.drain(..FIELD.len());
    if let Some(end) = body.iter().position(|&byte| byte == b'&') {
        body.truncate(end);
    }
    let length = decode(body).len();
    body.truncate(length);
}

/// Decodes one key or value into the start of its own bytes.
fn decode(bytes: &mut [u8]) -> &[u8] {
    let mut read = 0;
    let mut written = 0;
    while read < bytes.len() {
        let (byte, width) = first_byte(&bytes[read..]);
        bytes[written] = byte;
        read += width;
        written += 1;
    }
    &bytes[..written]
}

/// The byte that some encoded text starts with, and how many bytes spell it.
fn first_byte(encoded: &[u8]) -> (u8, usize) {
    let mut byte = [0];
    match *encoded {
        [b'%', high, low, ..] if hex::decode_to_slice([high, low], &mut byte).is_ok() => {
            (byte[0], 3)
        }
        [b'+', ..] => (b' ', 1),
        _ => (encoded[0], 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        support::limits,
        testing::{cases, word},
    };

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
                [Text::new(&value).unwrap(), Text::default()]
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
}
