//! Chats that were written into one string: by a model's template, with labels such as `User:`, or as JSON.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Speaker {
    System,
    User,
    Assistant,
    Tool,
}

impl Speaker {
    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        const NAMES: [(Speaker, &[&str]); 4] = [
            (Speaker::User, &["user", "human", "prompter"]),
            (Speaker::Assistant, &["assistant", "gpt", "model", "bot", "chatbot", "chatgpt", "ai"]),
            (Speaker::System, &["system", "developer"]),
            (Speaker::Tool, &["tool", "function", "observation", "ipython"]),
        ];
        let is_named = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        NAMES.iter().find(|(_, names)| is_named(names)).map(|&(speaker, _)| speaker)
    }
}

/// A template's own bytes.
struct Marker {
    bytes: Range<usize>,
    /// Nothing for one that only ends a turn.
    opens: Option<Speaker>,
    /// Whether no prose would have it by chance.
    is_special_token: bool,
}

/// Who says each stretch of a chat, without the template's markers. Any other text has no stretches.
pub fn turns_of(text: &str) -> Vec<(Speaker, Range<usize>)> {
    let markers: Vec<_> = markers(text).collect();
    let opens = |speaker| markers.iter().filter(move |marker| marker.opens == Some(speaker));
    let is_chat = opens(Speaker::User).any(|marker| marker.is_special_token)
        || opens(Speaker::User).next().is_some() && opens(Speaker::Assistant).next().is_some();
    if !is_chat {
        return Vec::new();
    }
    // What comes before the first turn is the same in every chat of its template.
    let mut speaker = Speaker::System;
    let mut start = 0;
    let mut turns = Vec::new();
    for marker in markers {
        turns.push((speaker, start..marker.bytes.start.max(start)));
        speaker = marker.opens.unwrap_or(speaker);
        start = marker.bytes.end.max(start);
    }
    turns.push((speaker, start..text.len()));
    turns.retain(|(_, bytes)| !text[bytes.clone()].trim().is_empty());
    turns
}

/// It reads only the ends of most pages. Turns that are far from both have so much after them that the rule for
/// pages keeps it.
pub fn is_rendered_chat(text: &str) -> bool {
    const END_BYTES: usize = 1024;
    let (start, rest) = text.split_at(text.floor_char_boundary(END_BYTES));
    let end = &text[text.floor_char_boundary(text.len().saturating_sub(END_BYTES))..];
    let has_a_turn = |part| markers(part).any(|marker| marker.opens.is_some());
    (has_a_turn(start) || !rest.is_empty() && has_a_turn(end)) && !turns_of(text).is_empty()
}

fn markers(text: &str) -> impl Iterator<Item = Marker> {
    // `Question:` is in many pages, and is a template only if the text begins with it.
    let is_quiz = ["Question:", "Q:", "Problem:"].iter().any(|label| text.trim_start().starts_with(label));
    memchr::memchr3_iter(b'<', b'[', b':', text.as_bytes()).filter_map(move |at| match text.as_bytes()[at] {
        b':' => label(text, at, is_quiz).or_else(|| json_role(text, at)),
        _ => fixed_tag(text, at).or_else(|| special_token(text, at)),
    })
}

fn fixed_tag(text: &str, at: usize) -> Option<Marker> {
    const TAGS: [(&str, Option<Speaker>); 11] = [
        ("[INST]", Some(Speaker::User)),
        ("[/INST]", Some(Speaker::Assistant)),
        ("<<SYS>>", Some(Speaker::System)),
        ("<</SYS>>", Some(Speaker::User)),
        ("[SYSTEM_PROMPT]", Some(Speaker::System)),
        ("[/SYSTEM_PROMPT]", None),
        ("<human>:", Some(Speaker::User)),
        ("<bot>:", Some(Speaker::Assistant)),
        ("<end_of_turn>", None),
        ("<s>", None),
        ("</s>", None),
    ];
    let &(tag, opens) = TAGS.iter().find(|(tag, _)| text[at..].starts_with(tag))?;
    Some(Marker { bytes: at..at + tag.len(), opens, is_special_token: true })
}

/// `<|user|>`, `<|USER_TOKEN|>`, `<|im_start|>user`, `<start_of_turn>user`, or a token that opens nothing.
fn special_token(text: &str, at: usize) -> Option<Marker> {
    const LONGEST: usize = 40;
    let rest = &text[at..];
    if !["<|", "<｜", "<start_of_turn>"].iter().any(|opening| rest.starts_with(opening)) {
        return None;
    }
    let length = rest.bytes().take(LONGEST).position(|byte| byte == b'>')? + 1;
    let mut words = rest[..length].split(|c: char| !c.is_ascii_alphabetic());
    let inside = words.find_map(Speaker::named).filter(|_| !rest[..length].contains("end"));
    let next_word = &rest[length..][..rest[length..].bytes().take_while(u8::is_ascii_lowercase).count()];
    let (opens, length) = match Speaker::named(next_word) {
        Some(speaker) if inside.is_none() => (Some(speaker), length + next_word.len()),
        _ => (inside, length),
    };
    Some(Marker { bytes: at..at + length, opens, is_special_token: true })
}

/// `User:` or `### Instruction:` at the start of a line, or `USER:` anywhere.
fn label(text: &str, colon: usize, is_quiz: bool) -> Option<Marker> {
    const LONGEST: usize = 12;
    let start = colon - text[..colon].bytes().rev().take(LONGEST).take_while(u8::is_ascii_alphabetic).count();
    let (before, word) = (&text[..start], &text[start..colon]);
    let is_heading = before.ends_with("### ");
    let starts_a_line = before.is_empty() || before.ends_with('\n');
    let opens = match word {
        "USER" | "HUMAN" => Speaker::User,
        "ASSISTANT" => Speaker::Assistant,
        _ if !is_heading && !starts_a_line => return None,
        "Instruction" | "Input" | "Question" if is_heading => Speaker::User,
        "Response" | "Answer" | "Output" if is_heading => Speaker::Assistant,
        "Question" | "Q" | "Problem" if is_quiz => Speaker::User,
        "Answer" | "A" | "Solution" if is_quiz => Speaker::Assistant,
        // These head the columns and settings of many manuals.
        "Model" | "model" | "Function" | "function" | "Tool" | "tool" => return None,
        _ => Speaker::named(word)?,
    };
    let start = if is_heading { start - "### ".len() } else { start };
    Some(Marker { bytes: start..colon + 1, opens: Some(opens), is_special_token: false })
}

/// `"role": "user", "content":` in a text that is a list of turns, as JSON or as Python prints it.
fn json_role(text: &str, colon: usize) -> Option<Marker> {
    let is_punctuation = |c: char| "\"', :".contains(c);
    let key = text[..colon].strip_suffix(['"', '\''])?;
    let start = key.strip_suffix("role").or_else(|| key.strip_suffix("from"))?.len();
    if !text.trim_start().starts_with("[{") {
        return None;
    }
    let rest = text[colon..].trim_start_matches(is_punctuation);
    let (name, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_alphabetic).count());
    let rest = rest.trim_start_matches(is_punctuation);
    let rest = ["content", "value"].iter().find_map(|key| rest.strip_prefix(key)).unwrap_or(rest);
    Some(Marker { bytes: start..text.len() - rest.len(), opens: Some(Speaker::named(name)?), is_special_token: true })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said_by(text: &str, speaker: Speaker) -> String {
        let turns = turns_of(text).into_iter().filter(|turn| turn.0 == speaker);
        let words = turns.flat_map(|(_, bytes)| text[bytes].split(|c: char| !c.is_alphabetic()));
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn each_template_gives_what_the_user_said() {
        for text in [
            "<|im_start|>system\nrules<|im_end|>\n<|im_start|>user\nwhy not<|im_end|>\n<|im_start|>assistant\nso",
            "<|start_header_id|>user<|end_header_id|>\n\nwhy not<|eot_id|><|start_header_id|>assistant<|end_header_id|>so",
            "<|start|>user<|message|>why not<|end|><|start|>assistant<|message|>so<|return|>",
            "<start_of_turn>user\nwhy not<end_of_turn>\n<start_of_turn>model\nso<end_of_turn>",
            "<s>[INST] <<SYS>>rules<</SYS>> why not [/INST] so</s>",
            "<｜User｜>why not<｜Assistant｜>so<｜end▁of▁sentence｜>",
            "<|system|>\nrules</s>\n<|user|>\nwhy not</s>\n<|assistant|>\nso",
            "A chat with an assistant. USER: why not ASSISTANT: so",
            "\n\nHuman: why not\n\nAssistant: so",
            "Do as told.\n\n### Instruction:\nwhy\n\n### Input:\nnot\n\n### Response:\nso",
            "Question: why not\nAnswer: so",
            r#"[{"role": "user", "content": "why not"}, {"role": "assistant", "content": "so"}]"#,
        ] {
            assert_eq!([Speaker::User, Speaker::Assistant].map(|who| said_by(text, who)), ["why not", "so"], "{text}");
        }
    }

    #[test]
    fn a_page_that_only_looks_like_one_is_no_chat() {
        for text in ["User: root\nModel: T480", "Help.\nQuestion: why\nAnswer: so", "<user>a</user> [1] <s>x</s> a<|b"]
        {
            assert_eq!(turns_of(text), [], "{text}");
        }
    }
}
