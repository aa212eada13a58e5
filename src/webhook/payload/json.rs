//! JSON bodies.

use crate::support::limits;
use serde::de::DeserializeOwned;

pub fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    if !is_json(body) {
        return Err("the body must be a JSON object".into());
    }
    check_depth(body)?;
    match serde_json::from_slice(body) {
        Ok(value) => Ok(value),
        Err(error) if error.is_data() => Err(wrong_field::<T>(body, &error)),
        Err(error) => Err(format!("invalid JSON: {error}")),
    }
}

pub fn is_json(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"{")
}

/// Serde's message is `invalid type: VALUE, expected WHAT at line ...`. Only `WHAT` is kept, as
/// the value may be a secret.
fn wrong_field<T: DeserializeOwned>(body: &[u8], error: &serde_json::Error) -> String {
    let message = error.to_string();
    let problem = match message.rsplit_once(" at line ") {
        Some((problem, _place)) => problem,
        None => &message,
    };
    let expected = match problem.rsplit_once(", expected ") {
        Some((_value, expected)) if expected.starts_with("struct ") => "an object",
        Some((_value, expected)) => expected,
        None => return message,
    };
    format!("`{}` must be {expected}", path_of_error::<T>(body))
}

/// Tracking the path allocates for every key, so it is left to a second reading of a bad body.
fn path_of_error<T: DeserializeOwned>(body: &[u8]) -> String {
    let mut reader = serde_json::Deserializer::from_slice(body);
    match serde_path_to_error::deserialize::<_, T>(&mut reader) {
        Ok(_) => String::new(),
        Err(error) => error.path().to_string(),
    }
}

/// `serde_json` sets no limit on the depth of a value that it passes over.
fn check_depth(body: &[u8]) -> Result<(), String> {
    let mut openings = memchr::memchr2_iter(b'{', b'[', body);
    if openings.nth(limits::JSON_DEPTH).is_none() {
        return Ok(());
    }
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut escaped = false;
    for byte in body {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' if depth == limits::JSON_DEPTH => {
                return Err(format!("the JSON is nested more than {depth} deep"));
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::webhook::payload::WithId;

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
