//! The strings of a benchmark's field.

use super::MAX_NESTING;
use super::json::Json;

/// The strings and numbers inside a value, by the rules that find a record's text.
pub fn leaves(value: Json) -> Vec<Json> {
    let mut parts = Vec::new();
    collect(value, 0, &mut parts);
    parts
}

fn collect<'a>(value: Json<'a>, depth: usize, parts: &mut Vec<Json<'a>>) {
    if depth > MAX_NESTING || value.is_null() || value.raw() == "\"\"" {
        return;
    }
    if let Some(items) = value.items() {
        return items.into_iter().for_each(|item| collect(item, depth + 1, parts));
    }
    let Some(fields) = value.fields() else { return parts.push(value) };
    let role = fields.first(&["role", "from"]).and_then(Json::scalar).map(|role| role.to_lowercase());
    let inner: Vec<_> = match role.as_deref() {
        Some("system" | "developer") => return,
        Some(_) => {
            let said = ["reasoning_content", "content", "value", "text", "parts", "tool_calls", "function_call"];
            said.iter().filter_map(|name| fields.get(name)).collect()
        }
        None => fields.0.iter().filter(|(key, _)| !matches!(&**key, "type" | "id")).map(|&(_, value)| value).collect(),
    };
    inner.into_iter().for_each(|value| collect(value, depth + 1, parts));
}
