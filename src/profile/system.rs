//! Chats that were written into one string, by a model's template or as JSON.

use memchr::memmem;

/// What opens the system turn, and what opens the user's first turn, in each template. All are in lower case.
const TEMPLATES: [(&str, &str); 7] = [
    ("<|im_start|>system", "<|im_start|>user"),
    ("<|start_header_id|>system", "<|start_header_id|>user"),
    ("<|system|>", "<|user|>"),
    ("<<sys>>", "<</sys>>"),
    (r#"{"role":"system""#, r#"{"role":"user""#),
    (r#"{"role": "system""#, r#"{"role": "user""#),
    ("{'role': 'system'", "{'role': 'user'"),
];
/// Room for a start token before the system turn.
const OPENING_BYTES: usize = 64;

/// What ends the system turn that `text` opens with, if it opens with one.
fn system_turn(text: &[u8]) -> Option<&'static str> {
    let text = Some(text.trim_ascii_start()).filter(|text| matches!(text, [b'<' | b'[', ..]))?;
    let opening = text[..text.len().min(OPENING_BYTES)].to_ascii_lowercase();
    TEMPLATES.iter().find(|(system, _)| memmem::find(&opening, system.as_bytes()).is_some()).map(|&(_, user)| user)
}

pub fn opens_with_system_turn(text: &str) -> bool {
    system_turn(text.as_bytes()).is_some()
}

/// The bytes of a normalised text that its system turn takes. Many chats share one, so it says nothing of a copy.
pub fn system_bytes(normal: &str) -> usize {
    system_turn(normal.as_bytes()).and_then(|user| normal.find(user)).unwrap_or(0)
}
