//! Reading manifests as JSON.

use serde_json::Value;

/// An absent list is empty.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
pub fn find<'a>(list: &'a [Value], field: &str, wanted: &str) -> &'a Value {
    match list.iter().find(|item| item[field] == wanted) {
        Some(item) => item,
        None => panic!("no {field} {wanted} in {list:?}"),
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    match value.as_str() {
        Some(text) => text,
        None => panic!("{value} is not a string"),
    }
}
