//! `snapshot export`. The files are written here, so they belong to the caller wherever the daemon runs.

use anyhow::Result;

use super::output::warn;
use super::{interrupt, progress};
use crate::export::{Export, ExportOptions};
use crate::http::{Client, ExportReceipt, Request};
use crate::report::words::count;
use crate::snapshot::{Column, Manifest};
use crate::store::Split;

/// Where `run` puts its report, inside the export.
pub const REPORT: &str = "report.html";

pub fn export(client: &Client, name: &str, options: &ExportOptions, report: Option<&str>) -> Result<Manifest> {
    let request = |route| Request::get(&["snapshots", name, route]).query(&[("withCluster", options.with_cluster)]);
    let mut export = Export::begin(options, client.call(request("columns"))?)?;
    interrupt::remove_on_interrupt(export.draft());
    let mut manifest: Manifest = client.call(Request::get(&["snapshots", name]))?;
    let bar = progress::documents("Exporting", rows(&manifest));
    for split in Split::ALL {
        let written = client.lines(request("records").query(&[("split", split)]), |record| {
            anyhow::Ok(export.write(record).map(|()| bar.inc(1))?)
        });
        if written.is_err() {
            // A stream cannot say why it broke off. If the gate did that, asking again gives its reason.
            client.call::<Column>(request("columns"))?;
        }
        written?;
        export.end_split(split)?;
    }
    report.map(|page| export.attach(REPORT, page.as_bytes())).transpose()?;
    let receipt =
        ExportReceipt { manifest_sha256: export.describe(&mut manifest)?, deleted: manifest.deleted_documents() };
    client.call::<ExportReceipt>(Request::post(&["snapshots", name, "exports"]).json(&receipt))?;
    let cautions = export.cautions();
    export.publish()?;
    if !cautions.is_empty() {
        warn(format_args!("note: {}", cautions.join(" ")));
    }
    Ok(manifest)
}

fn rows(manifest: &Manifest) -> u64 {
    manifest.counts.splits.values().map(|split| split.rows).sum()
}

pub fn describe(manifest: &Manifest, options: &ExportOptions) -> String {
    let (rows, out) = (count(rows(manifest)), options.out.display());
    match manifest.deleted_documents() {
        0 => format!("Wrote {rows} records to {out}"),
        deleted => format!("Wrote {out}: its {rows} records, less those of {} deleted documents", count(deleted)),
    }
}
