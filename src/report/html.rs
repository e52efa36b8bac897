//! The pieces that every page is made of.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::tables::Table;

/// No page loads anything, or runs any script but the daemon's own.
pub const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; img-src data:; form-action 'self'; base-uri 'none'";

pub fn document(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
                (head)
            }
            body { (body) }
        }
    }
}

/// A message, with what stands between its backticks set as code.
pub fn with_commands(message: &str) -> Markup {
    html! { @for (at, part) in message.split('`').enumerate() { @if at % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn section(heading: &str, body: Markup) -> Markup {
    html! { section { h2 { (heading) } (body) } }
}

/// `tone` is `good`, `warn`, `bad` or `grey`.
pub fn notice(tone: &str, word: &str, rest: Markup) -> Markup {
    html! { div class={"notice " (tone)} { strong { (word) } " " (rest) } }
}

/// Each is a label, a figure, and a line below it.
pub fn tiles<'a>(tiles: impl IntoIterator<Item = (&'a str, String, String)>) -> Markup {
    html! { .tiles { @for (label, figure, below) in tiles { .tile { .faint { (label) } b { (figure) } .faint { (below) } } } } }
}

pub fn table(table: &Table) -> Markup {
    decorated(table, |_| None, |_| None)
}

/// A table in which a row may link from its first cell, and may end with a bar of some tone and share.
pub fn decorated(
    Table { header, rows }: &Table,
    link: impl Fn(usize) -> Option<String>,
    bar: impl Fn(usize) -> Option<(&'static str, f64)>,
) -> Markup {
    let is_figure = |cell: &String| cell.chars().all(|c| c.is_ascii_digit() || ",.%+-".contains(c));
    let numeric: Vec<bool> = (0..header.len()).map(|at| at > 0 && rows.iter().all(|row| is_figure(&row[at]))).collect();
    html! {
        table {
            @if !header.is_empty() {
                tr { @for (name, &is_number) in header.iter().zip(&numeric) { th.number[is_number] { (name) } } @if bar(0).is_some() { th {} } }
            }
            @for (number, row) in rows.iter().enumerate() {
                tr {
                    @for (at, cell) in row.iter().enumerate() {
                        @match link(number).filter(|_| at == 0) {
                            Some(target) => td { a href=(target) { (cell) } },
                            None if at == 0 && header.is_empty() => th scope="row" { (cell) },
                            None => td.number[numeric.get(at) == Some(&true)] { (cell) },
                        }
                    }
                    @if let Some((tone, share)) = bar(number) {
                        td.meter { div { span class=(tone) style={"width:" (format!("{:.1}", 100.0 * share)) "%"} {} } }
                    }
                }
            }
        }
    }
}
