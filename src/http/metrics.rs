//! Prometheus metrics. Requests are timed as they pass, and all else is read at the scrape.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Shared;
use super::extract::{blocking, route_of};
use super::limits::Limits;
use super::problem::Problem;
use crate::engine::{Engine, Tally};
use crate::error::Result;
use crate::snapshot::Summary;
use crate::store::SnapshotState;

const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Every value comes from dedupd itself, since the encoder does not escape them.
type Labels<const N: usize> = [(&'static str, String); N];

pub struct Traffic {
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    limits: Arc<Limits>,
}

impl Traffic {
    pub fn new(limits: Arc<Limits>) -> Arc<Self> {
        let seconds = Family::<_, _>::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_125, 2.0, 20)));
        Arc::new(Self { requests: Family::default(), seconds, limits })
    }
}

pub async fn observe(State(traffic): State<Arc<Traffic>>, request: Request, next: Next) -> Response {
    // A client can make up any method or path, and must not make up a time series.
    let route = route_of(&request).filter(|(method, _)| ["GET", "POST", "DELETE"].contains(&method.as_str()));
    let (route, start) =
        (route.map_or_else(|| "other".into(), |(method, path)| format!("{method} {path}")), Instant::now());
    let response = next.run(request).await;
    let (status, seconds) = (response.status().as_u16(), start.elapsed().as_secs_f64());
    tracing::debug!(route, status, seconds, "request");
    traffic.seconds.get_or_create(&[("route", route.clone())]).observe(seconds);
    traffic.requests.get_or_create(&[("route", route), ("status", status.to_string())]).inc();
    response
}

/// Rates, latencies, queues, the scan, the fence, the disk and the last snapshot, for Prometheus.
#[utoipa::path(
    get, path = "/metrics", security(("token" = ["query"])),
    responses((status = 200, body = String, content_type = "application/openmetrics-text"))
)]
pub async fn metrics(State(engine): Shared, Extension(traffic): Extension<Arc<Traffic>>) -> Result<Response, Problem> {
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], blocking(move || scrape(&engine, &traffic)).await?.0).into_response())
}

fn scrape(engine: &Engine, traffic: &Traffic) -> Result<String> {
    let (mut registry, status, vitals) = (Registry::with_prefix("dedupd"), engine.status()?, engine.vitals()?);
    registry.register("requests", "Requests answered", traffic.requests.clone());
    registry.register("request_seconds", "Time until a reply began", traffic.seconds.clone());
    register_tallies(&mut registry, [("ingest", vitals.ingested), ("check", vitals.checked)]);
    let [calls, streams] = traffic.limits.in_flight();
    let is_usable = status.active_snapshot.is_some() && status.active_snapshot_stale.is_none();
    for (name, help, value) in [
        ("documents", "Stored documents", f64::from(status.documents)),
        ("clusters", "Clusters of duplicates", status.clusters as f64),
        ("commit", "The latest commit's number", status.commit.0 as f64),
        ("fence", "The fence", status.fence.0 as f64),
        (
            "scan_lag_documents",
            "Documents not yet scanned for the newest set",
            status.scan.as_ref().map_or(0.0, |scan| f64::from(scan.total - scan.scanned)),
        ),
        (
            "scan_failed",
            "1 while the scan has failed",
            f64::from(status.scan.is_some_and(|scan| scan.failure.is_some())),
        ),
        ("queue_bytes", "Input that waits for the workers or the writer", vitals.queued_bytes as f64),
        ("calls_in_flight", "Requests under way, other than streams", calls as f64),
        ("streams_in_flight", "Streams under way", streams as f64),
        ("store_bytes", "The size of the store", vitals.store_bytes as f64),
        ("disk_free_bytes", "Free space on the store's disk", vitals.disk_free as f64),
        ("disk_needed_bytes", "With less free than this, writes stop", vitals.disk_needed as f64),
        ("writes_stopped", "1 while ingest is refused", f64::from(status.writes_stopped.is_some())),
        ("active_snapshot_usable", "1 if a snapshot is active and not stale", f64::from(is_usable)),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    register_snapshots(registry.sub_registry_with_prefix("last_snapshot"), engine)?;
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any write");
    Ok(text)
}

fn register_tallies(registry: &mut Registry, tallies: [(&str, Tally); 2]) {
    let (records, verdicts) = <(Family<Labels<2>, Counter>, Family<Labels<2>, Counter>)>::default();
    for (mode, tally @ Tally { read: _, new, exact, near, unchanged, empty, rejected, contaminated, unknown, .. }) in
        tallies
    {
        let add = |family: &Family<_, Counter>, label, (value, count): (&str, u64)| {
            family.get_or_create(&[("mode", mode.into()), (label, value.into())]).inc_by(count);
        };
        for outcome in [
            ("new", new),
            ("exact", exact),
            ("near", near),
            ("unchanged", unchanged),
            ("empty", empty),
            ("rejected", rejected),
        ] {
            add(&records, "outcome", outcome);
        }
        for verdict in [("clean", tally.clean()), ("contaminated", contaminated), ("unknown", unknown)] {
            add(&verdicts, "contamination", verdict);
        }
    }
    registry.register("records", "Records ingested and checked", records);
    registry.register("verdicts", "Verdicts on contamination", verdicts);
}

/// The latest finished snapshot of each series, other than a shadow's.
fn register_snapshots(registry: &mut Registry, engine: &Engine) -> Result<()> {
    let finished = engine
        .snapshots()?
        .into_iter()
        .filter(|snapshot| !snapshot.shadow && snapshot.state != SnapshotState::Building);
    let latest: BTreeMap<_, _> = finished.map(|Summary { series, name, .. }| (series, name)).collect();
    let mut families = BTreeMap::<_, Family<Labels<1>, Gauge<f64, AtomicU64>>>::new();
    for (series, name) in latest {
        let manifest = engine.manifest(&name)?;
        let metrics = &manifest.metrics;
        let judged = metrics.retention_by_language.iter().filter(|row| row.is_judged());
        for (name, help, value) in [
            (
                "age_seconds",
                "Time since its freeze began",
                Some(crate::now().duration_since(manifest.created_at).as_secs_f64()),
            ),
            ("ready", "1 if READY, 0 if BLOCKED", Some(f64::from(manifest.state == SnapshotState::Ready))),
            ("kept_documents", "Documents kept", Some(manifest.counts.kept as f64)),
            ("clusters", "Clusters among its candidates", Some(metrics.clusters as f64)),
            ("near_edges", "Verified near pairs", Some(metrics.near_edges as f64)),
            ("cross_split_clusters", "Must be 0", Some(metrics.cross_split_clusters as f64)),
            (
                "overlaps_found",
                "Candidates that overlap a set",
                Some((metrics.benchmark_overlap.exact_found + metrics.benchmark_overlap.near_found) as f64),
            ),
            ("unapproved_overlaps_kept", "Must be 0", Some(metrics.benchmark_overlap.unapproved_remaining as f64)),
            ("split_conflicts", "Units that bridge splits", Some(manifest.split_conflicts.len() as f64)),
            ("exact_duplicate_token_share", "Tokens in exact copies", Some(metrics.exact_duplicate_token_share)),
            ("quarantined_token_share", "Tokens in quarantine", Some(metrics.quarantined_token_share)),
            ("unknown_provenance_rate", "Candidates of unknown provenance", Some(metrics.unknown_provenance_rate)),
            (
                "lowest_language_retention",
                "Among languages with 100 documents examined",
                judged.map(|row| row.retention).reduce(f64::min),
            ),
            ("review_agreement_rate", "People's agreement with its policy", metrics.review_agreement_rate),
        ] {
            let Some(value) = value else { continue };
            families.entry((name, help)).or_default().get_or_create(&[("series", series.clone())]).set(value);
        }
    }
    families.into_iter().for_each(|((name, help), family)| registry.register(name, help, family));
    Ok(())
}
