//! Results as people read them: the words and tables that the CLI and the web page share, and a snapshot's report.
//!
//! All HTML is written through maud, which escapes every value that it is given.

pub(crate) mod charts;
pub(crate) mod html;
pub(crate) mod page;
pub mod spreadsheet;
pub mod tables;
pub mod words;

use maud::html;

use crate::engine::Report;

/// One page that needs nothing else. It holds counts, ids and fingerprints, and no document's text.
pub fn render(report: &Report) -> String {
    html::document(
        &format!("{} · dedupd report", report.manifest.name),
        html! {},
        html! { main { (page::body(report)) } },
    )
    .into_string()
}
