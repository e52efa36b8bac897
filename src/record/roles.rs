//! What a field's name and value say about its job in a record. `layout.rs` adds what the fields beside it say.

use std::borrow::Cow;

use super::json::Json;

/// A field's job. An example's text has its fields in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FieldRole {
    /// A system turn or a list of tools, which many examples share.
    System,
    Instruction,
    Question,
    /// A passage, a table or a tool's result.
    Context,
    Choices,
    /// An image, a sound or a video, or its address.
    Media,
    Reply,
    /// Content that no rule here knows.
    Other,
    Title,
    Body,
    Bookkeeping,
}

impl FieldRole {
    pub fn is_prompt(self) -> bool {
        self <= Self::Media
    }

    /// The word that users see.
    pub fn label(self) -> &'static str {
        match self {
            Self::Reply => "reply",
            Self::Other => "content",
            Self::Title => "title",
            Self::Body => "body",
            Self::Bookkeeping => "bookkeeping",
            _ => "prompt",
        }
    }
}

/// The names of a page's text. The first that is not blank is its body.
pub const BODIES: [&str; 4] = ["text", "raw_content", "content", "body"];

/// Whether the name marks a record's main text. Readers tell a table's header and a file's records by it.
pub fn is_text_field(name: &str) -> bool {
    const OTHERS: [&str; 13] = [
        "html",
        "messages",
        "conversations",
        "conversation",
        "instruction",
        "prompt",
        "question",
        "problem",
        "input",
        "chosen",
        "assistant",
        "assistant_response",
        "response",
    ];
    BODIES.iter().chain(&OTHERS).any(|known| known.eq_ignore_ascii_case(name.trim()))
}

/// A name in lower case with `_` between its words, so that `Best Answer` and `bestAnswer` are `best_answer`.
pub fn plain_name(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_') {
        return name.into();
    }
    let mut plain = String::with_capacity(name.len() + 4);
    let mut previous = ' ';
    for c in name.trim().chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            plain.push('_');
        }
        plain.push(if " -.".contains(c) { '_' } else { c.to_ascii_lowercase() });
        previous = c;
    }
    plain.into()
}

/// `name` is a [`plain_name`].
pub fn role_of(name: &str, value: Json) -> FieldRole {
    if let Some(role) = role_of_whole_name(name) {
        return role;
    }
    // The number or letter in `response_0`, `answer_b` and `option1` says nothing.
    let mut words = name.split('_').map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit()));
    let mut from_the_end = words.by_ref().rev().filter(|word| word.len() > 1);
    let last = from_the_end.next().unwrap_or_default();
    let before = from_the_end.next().unwrap_or_default();
    let is_short = value.raw().len() <= 3;
    match (role_of_word(before), last) {
        (Some(FieldRole::Media), "url" | "urls" | "path" | "paths" | "file" | "filepath" | "name" | "id") => {
            FieldRole::Media
        }
        // What the question is about is kept elsewhere, and this is all that the record has of it.
        (_, "id") if matches!(before, "scene" | "db" | "table" | "chart" | "figure" | "clip" | "youtube") => {
            FieldRole::Media
        }
        // It picks a choice or a class.
        (Some(FieldRole::Reply), "id" | "idx" | "index" | "key" | "letter") if is_short => FieldRole::Reply,
        (Some(role), "text" | "content" | "statement" | "str") => role,
        // A classifier's verdict on a page, as in `quality_label`.
        _ if matches!(before, "quality" | "language" | "lang") => FieldRole::Other,
        _ if is_bookkeeping(name, last, value) => FieldRole::Bookkeeping,
        _ => role_of_word(last).unwrap_or(FieldRole::Other),
    }
}

fn role_of_whole_name(name: &str) -> Option<FieldRole> {
    Some(match name {
        _ if BODIES.contains(&name) => FieldRole::Body,
        "title" | "headline" | "subject_line" => FieldRole::Title,
        "system" | "system_prompt" | "system_message" | "system_instruction" | "tools" | "functions" => {
            FieldRole::System
        }
        "messages" | "conversations" | "conversation" | "dialogue" | "chat" | "turns" | "user_message" | "stem" => {
            FieldRole::Question
        }
        "history" | "text_pair" | "article" | "document" => FieldRole::Context,
        "tool_calls" | "function_call" | "ground_truth" | "ner_tags" | "entities" => FieldRole::Reply,
        "metadata"
        | "meta"
        | "extra_info"
        | "profile"
        | "derived_from"
        | "synthetic"
        | "extractor"
        | "truncated"
        | "ext"
        | "repo_name"
        | "warc_headers"
        | "pile_set_name"
        | "date_download"
        | "duplicate_cluster_size"
        | "__index_level_0__"
        | "unnamed:_0"
        | "_1"
        | "" => FieldRole::Bookkeeping,
        _ => return None,
    })
}

fn role_of_word(word: &str) -> Option<FieldRole> {
    Some(match word {
        "instruction" | "instructions" => FieldRole::Instruction,
        "question" | "prompt" | "problem" | "query" | "input" | "inputs" | "hypothesis" => FieldRole::Question,
        "context" | "ctx" | "passage" | "paragraph" | "story" | "table" | "premise" => FieldRole::Context,
        "choices" | "choice" | "options" | "option" | "endings" => FieldRole::Choices,
        "image" | "images" | "img" | "audio" | "audios" | "video" | "videos" => FieldRole::Media,
        "answer" | "answers" | "solution" | "solutions" | "completion" | "completions" | "response" | "responses"
        | "output" | "outputs" | "target" | "targets" | "reply" | "assistant" | "chosen" | "rejected" | "label"
        | "labels" | "sentiment" | "gold" | "correct" | "thinking" | "reasoning" | "rationale" | "explanation"
        | "summary" | "highlights" | "caption" | "translation" => FieldRole::Reply,
        _ => return None,
    })
}

/// Ids, addresses, times, origins, licences, hashes, and scores and counts.
fn is_bookkeeping(name: &str, last_word: &str, value: Json) -> bool {
    match last_word {
        "id" | "uid" | "uuid" | "guid" | "qid" | "pid" | "idx" | "index" | "rowid" | "identifier" | "url" | "urls"
        | "uri" | "link" | "path" | "filepath" | "file" | "filename" | "fname" | "timestamp" | "date" | "time"
        | "datetime" | "created" | "updated" | "added" | "modified" | "source" | "origin" | "dataset" | "split"
        | "subset" | "license" | "licence" | "licenses" | "hash" | "sha" | "md" | "hexsha" | "checksum" | "digest"
        | "quality" => true,
        "at" => name.ends_with("_at"),
        "name" => matches!(name, "file_name" | "dataset_name" | "source_name"),
        "row" => is_number(value),
        _ => is_measure(name) && is_number(value),
    }
}

/// Whether the name is that of a score or a count. In an example without a reply, that is the label.
pub fn is_measure(name: &str) -> bool {
    let last_word = name.rsplit('_').next().unwrap_or_default();
    matches!(last_word, "score" | "count" | "length" | "len" | "tokens" | "size")
        || name.starts_with("num_")
        || name.starts_with("n_")
}

pub fn is_metadata(name: &str) -> bool {
    matches!(name, "metadata" | "meta" | "extra_info")
}

/// A table's cell holds a number as a string.
fn is_number(value: Json) -> bool {
    value.raw().trim_matches('"').parse::<f64>().is_ok()
}

/// Whether a value under an unknown name is plainly a time, an address or a random id.
pub fn looks_like_bookkeeping(value: Json) -> bool {
    let Some(text) = value.string_as_written().filter(|text| text.len() <= 2048) else { return false };
    let is_url = (text.starts_with("http:") || text.starts_with("https:")) && !text.contains(' ');
    // A date alone may well be an answer.
    let is_time = (16..=35).contains(&text.len()) && text.parse::<jiff::civil::DateTime>().is_ok()
        || text.ends_with('Z') && text.parse::<jiff::Timestamp>().is_ok();
    let is_uuid = text.len() == 36 && text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    is_url || is_time || is_uuid
}

/// Whether a value is the name or address of an image, a sound or a video.
pub fn names_media(value: Json) -> bool {
    const EXTENSIONS: &[&str] = &[
        "jpg", "jpeg", "png", "gif", "webp", "bmp", "tif", "tiff", "wav", "mp3", "flac", "ogg", "mp4", "webm", "m4a",
        "opus", "aac", "avi", "mov", "mkv", "svg",
    ];
    let Some(text) = value.string_as_written().filter(|text| text.len() <= 2048) else { return false };
    let file = text.split('?').next().unwrap_or_default();
    file.rsplit_once('.').is_some_and(|(_, ending)| EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(ending)))
}

/// Whether a value is a sentence or more, in any script.
pub fn is_prose(value: Json) -> bool {
    const WORDS: usize = 8;
    let Some(text) = value.string_as_written() else { return false };
    let start = &text.as_bytes()[..text.len().min(512)];
    let spaces = start.iter().filter(|&&byte| byte == b' ').count();
    let wide_characters =
        start.iter().filter(|&&byte| byte >= 0xe0).count() + start.windows(2).filter(|pair| pair == b"\\u").count();
    spaces + 1 >= WORDS || wide_characters >= 2 * WORDS && !text.contains("://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_its_role_however_it_is_spelled() {
        for (names, value, role) in [
            ("Best Answer|generated_solution|response_0|answerKey|label_id|target_text", "1", FieldRole::Reply),
            (
                "question_id|row_idx|UUID|createdAt|data_source|prompt_tokens|response_time",
                "17",
                FieldRole::Bookkeeping,
            ),
            ("answer_id", "\"kEL9ifUHDeYuAXzevje2se\"", FieldRole::Bookkeeping),
            ("image|image_url|imageId|audio_path", "\"x\"", FieldRole::Media),
            ("problem_statement|user_query|Question", "\"x\"", FieldRole::Question),
            ("tokens|input_ids|question_type|model|quality_label|sentence1", "[1]", FieldRole::Other),
        ] {
            for name in names.split('|') {
                assert_eq!(role_of(&plain_name(name), Json::parse(value).unwrap()), role, "{name}");
            }
        }
    }
}
