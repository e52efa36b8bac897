//! The review queue: one pair at a time, and one key to agree or disagree.

use axum::response::{IntoResponse, Redirect};
use maud::{Markup, html};
use serde::Deserialize;

use super::difference::side_by_side;
use super::layout::{Form, Page, framed};
use super::session::Visitor;
use crate::http::extract::Asked;
use crate::report::html::table;
use crate::report::tables;
use crate::report::words::{count, word};
use crate::review::{Judgement, LabelOptions, SampleOptions, ShownPair};
use crate::store::{Labeller, PairKind, Role};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Position {
    /// The pair that was labelled or skipped last. The queue goes on from there.
    after: String,
    /// A pair to show again, to change its label.
    pair: Option<String>,
}

#[derive(Deserialize)]
pub struct Answered {
    pair: String,
    /// Nothing skips the pair.
    label: Option<Judgement>,
}

pub async fn next(visitor: Visitor, Asked(Position { after, pair }): Asked<Position>) -> Page {
    let previous = after.clone();
    let look = move |engine: &crate::Engine, _: &_| {
        let queue = engine.review_queue()?;
        let next =
            pair.or_else(|| Some(queue.iter().find(|waiting| waiting.pair > after).or(queue.first())?.pair.clone()));
        let shown = next.map(|name| engine.pair(&name)).transpose()?;
        Ok((
            queue.len() as u64,
            engine.review_rates()?,
            shown.map(|shown| (side_by_side(&shown.text, &shown.other_text), shown)),
        ))
    };
    let (waiting, rates, shown) = visitor.ask(Role::Builder, look).await?;
    let body = html! {
        h1 { "Review" }
        @if !rates.is_empty() { section #rates { (table(&tables::rates(&rates))) } }
        @match shown {
            Some((rows, shown)) => (question(&shown, rows, waiting, &previous)),
            None => section {
                p { "No pair is waiting. A sample of removals and near misses comes from the active snapshot, or else the newest." }
                form method="post" action="/ui/review/sample" { p { button { "Draw a sample" } } }
            },
        }
    };
    Ok(framed(&visitor.caller, "Review", html! { script src="/ui/keys.js" {} }, body))
}

fn question(ShownPair { pair, .. }: &ShownPair, rows: Markup, waiting: u64, previous: &str) -> Markup {
    let (decision, left) = match pair.kind {
        PairKind::Removal => ("The left one was dropped as a duplicate of the right.", "Dropped"),
        PairKind::NearMiss => ("Both were kept, as distinct documents.", "Kept"),
    };
    html! {
        form method="post" action="/ui/review" { section.ask {
            div {
                h2 { (decision) }
                .faint { "Jaccard " (format!("{:.2}", pair.jaccard)) " · " (word(pair.stratum)) " · policy " (pair.policy) " · " (count(waiting)) " waiting" }
            }
            input type="hidden" name="pair" value=(pair.pair);
            button.good name="label" value="agree" data-key="a" { "Agree" kbd { "A" } }
            button.bad name="label" value="disagree" data-key="d" { "Disagree" kbd { "D" } }
            button.grey data-key="s" { "Skip" kbd { "S" } }
            @if !previous.is_empty() { a href={"/ui/review?" (query("pair", previous))} data-key="b" { "Back" kbd { "B" } } }
        } }
        section { table.pair { tr { th { (left) ": " (pair.id) } th { "Kept: " (pair.other_id) } } (rows) } }
    }
}

fn query(name: &str, value: &str) -> String {
    serde_html_form::to_string([(name, value)]).expect("a pair of strings is flat")
}

pub async fn label(visitor: Visitor, Form(Answered { pair, label }): Form<Answered>) -> Page {
    let (next, options) =
        (format!("/ui/review?{}", query("after", &pair)), LabelOptions { by: Labeller::Person, name: None });
    visitor.ask(Role::Builder, move |engine, caller| engine.label(caller, options, vec![(pair, label)])).await?;
    Ok(Redirect::to(&next).into_response())
}

pub async fn sample(visitor: Visitor) -> Page {
    let draw = |engine: &crate::Engine, _: &_| {
        // Each sample from the page has another seed, or it would hold the pairs that are labelled already.
        let seed = engine.review_rates()?.iter().map(|rates| rates.sampled).sum();
        engine.sample(&SampleOptions { seed, ..SampleOptions::default() })
    };
    visitor.ask(Role::Builder, draw).await?;
    Ok(Redirect::to("/ui/review").into_response())
}
