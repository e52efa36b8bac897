//! The pages that only show: status, snapshots, evaluation sets and policies.

use maud::{Markup, html};

use super::layout::{Page, framed, nothing};
use super::session::Visitor;
use crate::engine::{Trial, Vitals};
use crate::http::extract::Named;
use crate::profile::Profile;
use crate::report::charts::Chart;
use crate::report::html::{decorated, notice, section, table, tiles, with_commands};
use crate::report::tables::{self, Table};
use crate::report::words::{bytes, count, word};
use crate::store::Role;

pub async fn status(visitor: Visitor) -> Page {
    const RATE_SECONDS: usize = 10;
    let (status, vitals) = visitor.ask(Role::Query, |engine, _| Ok((engine.status()?, engine.vitals()?))).await?;
    // The last second is still under way.
    let lately: u64 = vitals.recent.iter().rev().skip(1).take(RATE_SECONDS).sum();
    let rate = if lately < 1000 {
        format!("{}", lately as f64 / RATE_SECONDS as f64)
    } else {
        count(lately / RATE_SECONDS as u64)
    };
    let body = html! {
        h1 { "Status" }
        @if let Some(cause) = &status.writes_stopped { (notice("bad", "Writes stopped", with_commands(cause))) }
        @if let Some(cause) = &status.active_snapshot_stale { (notice("bad", "Training stopped", with_commands(cause))) }
        @if status.evals.is_empty() {
            (notice("warn", "Nothing is protected", html! { "No text is called clean until a benchmark is registered with " code { "dedupd eval add NAME FILE" } "." }))
        }
        (tiles([
            ("Documents", count(status.documents), format!("in {} clusters", count(status.clusters))),
            ("Ingest rate", format!("{rate}/s"), format!("records, in the last {RATE_SECONDS} seconds")),
            ("Checked", count(vitals.checked.read), format!("{} contaminated, since the start", count(vitals.checked.contaminated))),
            ("Store", bytes(vitals.store_bytes), format!("{} free on its disk", bytes(vitals.disk_free))),
        ]))
        (section("Records ingested each second", ingest_chart(&vitals)))
        (section("The store", table(&tables::status(&status))))
    };
    Ok(framed(&visitor.caller, "Status", html! { meta http-equiv="refresh" content="10"; }, body))
}

fn ingest_chart(vitals: &Vitals) -> Markup {
    let minutes = vitals.recent.len() as u32 / 60;
    let tick = |ago: u32| {
        (1.0 - f64::from(ago) / f64::from(minutes), if ago == 0 { "now".into() } else { format!("{ago} min ago") })
    };
    let columns = vitals.recent.iter().map(|&records| (records, "")).collect();
    Chart {
        label: "Records ingested each second",
        width: 980.0,
        columns,
        ticks: (0..=minutes).map(tick).collect(),
        mark: None,
    }
    .render()
}

pub async fn snapshots(visitor: Visitor) -> Page {
    let mut all = visitor.ask(Role::Query, |engine, _| engine.snapshots()).await?;
    all.reverse();
    let body = html! {
        h1 { "Snapshots" }
        @if all.is_empty() { (nothing("No snapshot has been frozen yet.", "dedupd snapshot freeze NAME --activate")) }
        @else { section { (decorated(&tables::snapshots(&all), |at| Some(format!("/ui/snapshots/{}", all[at].name)), |_| None)) } }
    };
    Ok(framed(&visitor.caller, "Snapshots", html! {}, body))
}

pub async fn report(visitor: Visitor, Named([name]): Named<1>) -> Page {
    let report = visitor.ask(Role::Query, move |engine, _| engine.report(&name)).await?;
    Ok(framed(&visitor.caller, "Snapshots", html! {}, crate::report::page::body(&report)))
}

pub async fn evals(visitor: Visitor) -> Page {
    let sets = visitor.ask(Role::Query, |engine, _| engine.evals()).await?;
    let is_admin = visitor.caller.may(Role::Admin);
    let link = |at: usize| is_admin.then(|| format!("/ui/evals/{}", sets[at].label()));
    let body = html! {
        h1 { "Evaluation sets" }
        @if sets.is_empty() { (nothing("No benchmark is protected yet.", "dedupd eval add NAME FILE")) }
        @else {
            section { (decorated(&tables::sets(&sets), link, |_| None)) }
            p.faint { @if is_admin { "A set's name leads to its leaks, and to the snapshots and models that they reach." } @else { "Only an admin can see a set's impact." } }
        }
    };
    Ok(framed(&visitor.caller, "Evaluation sets", html! {}, body))
}

pub async fn impact(visitor: Visitor, Named([name]): Named<1>) -> Page {
    const MOST_LEAKS: usize = 200;
    let impact = visitor.ask(Role::Admin, move |engine, _| engine.impact(&name, MOST_LEAKS)).await?;
    let [summary, leaks, dismissals] = tables::impact(&impact);
    let (tone, verdict) = match impact.has_leak() {
        Some(false) => ("good", "No leak"),
        None => ("warn", "Unknown"),
        Some(true) => ("bad", "Leaked"),
    };
    let body = html! {
        h1 { "Impact of " (impact.eval.name) }
        (notice(tone, verdict, html! { @for step in &impact.next_steps { p { (with_commands(step)) } } }))
        section { (table(&summary)) }
        @if !dismissals.rows.is_empty() { section { (table(&dismissals)) } }
        @if !leaks.rows.is_empty() { (section(if leaks.rows.len() < MOST_LEAKS { "Leaks" } else { "The first leaks" }, table(&leaks))) }
    };
    Ok(framed(&visitor.caller, "Evaluation sets", html! {}, body))
}

pub async fn policies(visitor: Visitor) -> Page {
    let (live, trials) = visitor.ask(Role::Query, |engine, _| Ok((engine.policy()?, engine.trials()?))).await?;
    let rows = Profile::ALL.map(|profile| {
        let settings = live.settings(profile);
        [
            word(profile),
            word(settings.fingerprint.ngrams),
            format!("{:.2}", settings.candidate_threshold),
            format!("{:.2}", settings.decision_threshold),
        ]
    });
    let body = html! {
        h1 { "Policies" }
        (section(&format!("Live: {}", live.policy), table(&Table::new(["Profile", "Shingle", "Candidates from", "Duplicates from"], rows))))
        @if trials.is_empty() { (nothing("No other policy has been tried on these documents.", "dedupd policy init mine.json && dedupd policy shadow mine.json")) }
        @for one in trials.iter().rev() { (trial(one)) }
    };
    Ok(framed(&visitor.caller, "Policies", html! {}, body))
}

fn trial(trial: &Trial) -> Markup {
    html! {
        h1 { (trial.name) }
        section {
            (table(&tables::trial(trial)))
            @if let Some(comparison) = &trial.comparison { p { a href={"/ui/snapshots/" (comparison.snapshot)} { "The report of its snapshot" } } }
        }
        @if let Some(comparison) = &trial.comparison {
            .columns { @for part in tables::comparison(&trial.name, comparison) { section { (table(&part)) } } }
        }
        @if let Some(rates) = &trial.review { section { (table(&tables::rates(std::slice::from_ref(rates)))) } }
    }
}
