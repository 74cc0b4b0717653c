//! Equality of JSON values.

use super::Exact;
use crate::json::{Json, Value};

/// Text that two values share exactly when JSON Schema calls them equal.
pub(crate) fn canonical(json: &Json) -> String {
    match &json.value {
        Value::Number(text) => Exact::parse(text).to_string(),
        Value::Array(items) => format!("[{}]", items.iter().map(canonical).collect::<Vec<_>>().join(",")),
        Value::Object(members) => {
            let mut members: Vec<String> = members
                .iter()
                .map(|member| format!("{}:{}", crate::json::quote(&member.key), canonical(&member.json)))
                .collect();
            members.sort();
            format!("{{{}}}", members.join(","))
        }
        _ => json.to_string(),
    }
}
