//! Registration's proof of its own work: each member is looked for in the ways that it would leak.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Print;
use super::align::Ends;
use super::index::{Index, IndexBuilder, Reading};
use super::member::Member;
use super::reading::Plain;
use crate::error::Result;
use crate::ids::SetId;
use crate::store::{MatchKind, Rule};
use crate::text::Analysed;

const BEFORE: &str = "Notes for this week";
const AFTER: &str = "Comments are closed";

/// How many members were found in each rendering.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SelfTest {
    /// Inside a page, with its choices in another order and without its answer if it has choices.
    pub page: u32,
    /// As a user's turn and a reply.
    pub chat: u32,
    /// As JSON inside a page, with all but ASCII escaped.
    pub escaped_json: u32,
}

/// Marks the prints of the members that are missed in any rendering.
pub fn run(members: &[Member], prints: &mut [Print], rule: Rule) -> Result<SelfTest> {
    let mut result = SelfTest::default();
    for (member, print) in members.iter().zip(prints) {
        // Other members bear only on fragments, which do not count here.
        let mut index = IndexBuilder::default();
        index.add((SetId(0), 0), print, rule);
        let index = index.finish()?;
        let renderings = [
            (page(member), &mut result.page),
            (chat(member), &mut result.chat),
            (escaped_json(member), &mut result.escaped_json),
        ];
        for (text, count) in renderings {
            if finds(&index, &text) || finds(&index, &Plain::of(&text).text) {
                *count += 1;
            } else {
                print.extra.failed_self_test = true;
            }
        }
    }
    Ok(result)
}

fn finds(index: &Index, text: &str) -> bool {
    let reading = Reading { text, other_strings: "", analysed: &Analysed::of_text(text), ends: Ends::BOTH };
    index.search(&reading).iter().any(|found| found.kind != MatchKind::Fragment)
}

fn prompt<'a>(member: &Member, choices: impl Iterator<Item = &'a String>) -> String {
    let mut prompt = format!("{}\n{}", member.passage, member.question);
    for (choice, number) in choices.zip(1..) {
        let _ = write!(prompt, "\n({number}) {choice}");
    }
    prompt
}

fn answer(member: &Member) -> &str {
    member.answers.first().filter(|_| member.choices.is_empty()).map_or("", String::as_str)
}

fn page(member: &Member) -> String {
    format!("{BEFORE}\n{}\n{}\n{AFTER}", prompt(member, member.choices.iter().rev()), answer(member))
}

fn chat(member: &Member) -> String {
    format!("User: {}\nAssistant: {}", prompt(member, member.choices.iter()), answer(member))
}

fn escaped_json(member: &Member) -> String {
    let json = serde_json::json!({"prompt": prompt(member, member.choices.iter()), "reply": answer(member)});
    let mut text = format!("{BEFORE} ");
    for unit in json.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => text.push(byte.into()),
            _ => _ = write!(text, "\\u{unit:04x}"),
        }
    }
    text + " " + AFTER
}
