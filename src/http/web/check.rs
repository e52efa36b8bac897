//! The box that checks a pasted text.

use maud::{Markup, html};
use serde::Deserialize;

use super::layout::{Form, Page, framed};
use super::session::Visitor;
use crate::engine::{Contamination, Mode, Reply};
use crate::input::Chunk;
use crate::report::html::{notice, table};
use crate::report::tables::Table;
use crate::report::words::{self, word};
use crate::store::Role;

#[derive(Deserialize)]
pub struct Pasted {
    text: String,
}

fn page(visitor: &Visitor, answer: Markup, text: &str) -> Page {
    let body = html! {
        h1 { "Check a text" }
        (answer)
        section {
            form method="post" action="/ui/check" {
                textarea name="text" rows="14" required autofocus aria-label="The text" placeholder="Paste a text. It is not stored." { (text) }
                p { button { "Check" } }
            }
        }
    };
    Ok(framed(&visitor.caller, "Check", html! {}, body))
}

pub async fn form(visitor: Visitor) -> Page {
    page(&visitor, html! {}, "")
}

pub async fn verdict(visitor: Visitor, Form(Pasted { text }): Form<Pasted>) -> Page {
    let record = Chunk::new("text", 1, serde_json::json!({"text": text}).to_string());
    let check = move |engine: &crate::Engine, caller: &crate::Caller| {
        engine.process(engine.job_for(caller, Mode::Check), &record)
    };
    let Some(Reply::Verdict(verdict)) = visitor.ask(Role::Query, check).await?.replies.pop() else {
        return page(&visitor, notice("bad", "Not checked", html! { "The text could not be read." }), "");
    };
    let (tone, headline) = match verdict.contamination {
        Contamination::Clean => ("good", "Clean"),
        Contamination::Unknown => ("warn", "Unknown"),
        Contamination::Contaminated => ("bad", "Contaminated"),
    };
    let facts = Table::facts([
        ("Verdict", words::contamination(verdict.contamination, &verdict.reason, &verdict.matches)),
        ("Duplicate", words::duplicate(&verdict)),
        ("Checked under", format!("policy {}, fence {}", verdict.policy, word(verdict.fence))),
    ]);
    // A benchmark's text is not sent back, even to the one who pasted it.
    let shown = if verdict.contamination == Contamination::Contaminated { "" } else { &text };
    page(&visitor, html! { #verdict { (notice(tone, headline, table(&facts))) } }, shown)
}
