//! The life of a snapshot in the store: begun, published, found stale, recertified and pruned.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::build::Built;
use super::manifest::Manifest;
use super::membership::Membership;
use crate::error::{Error, Result};
use crate::evals;
use crate::ids::{Commit, DocId, Fence, SnapshotId};
use crate::store::{DocumentRow, Identity, SnapshotRow, SnapshotState, View, tables};

/// A line of `snapshot list`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SnapshotSummary)]
pub struct Summary {
    pub name: String,
    pub state: SnapshotState,
    pub series: String,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    pub benchmark_fence: Fence,
    pub kept: u64,
    pub active: bool,
    /// Whether its policy was on trial.
    pub shadow: bool,
    /// Why a `READY` snapshot can no longer be used.
    pub stale: Option<String>,
}

impl Summary {
    /// The name for a series' snapshot of this date: numbered from the second on, unless those before it are blocked.
    pub fn free_name(existing: &[Self], series: Option<&str>, date: &str) -> String {
        let first = series.map_or_else(|| date.into(), |series| format!("{series}-{date}"));
        // After the highest, since a lower number may be that of one which was exported and then pruned.
        let number = |name: &str| match name.strip_prefix(&first)? {
            "" => Some(1),
            rest => rest.strip_prefix('-')?.parse::<u32>().ok().map(u64::from),
        };
        let taken = existing.iter().filter(|other| other.state != SnapshotState::Blocked);
        taken
            .filter_map(|other| number(&other.name))
            .max()
            .map_or(first.clone(), |last| format!("{first}-{}", last + 1))
    }
}

pub fn find(view: &View, name: &str) -> Result<SnapshotRow> {
    view.get::<tables::Snapshots>(&name.into())?.ok_or_else(|| Error::not_found("snapshot", name))
}

pub fn manifest(view: &View, row: &SnapshotRow) -> Result<Manifest> {
    serde_json::from_value(view.require::<tables::Manifests>(&row.id)?)
        .map_err(|error| Error::Corrupt(error.to_string()))
}

fn save(view: &mut View, row: &SnapshotRow, manifest: &Manifest) {
    view.put::<tables::Snapshots>(&manifest.name, &SnapshotRow { state: manifest.state, ..row.clone() });
    view.put::<tables::Manifests>(&row.id, &serde_json::json!(manifest));
}

fn remove(view: &mut View, name: &String, id: SnapshotId) {
    view.delete::<tables::Snapshots>(name);
    view.delete::<tables::Manifests>(&id);
    view.delete::<tables::FrozenUnder>(&id);
    view.delete::<tables::Changes>(&id);
    view.clear::<tables::Parts>(&id);
    view.clear::<tables::Relatives>(&id);
    view.clear::<tables::Exports>(&id);
    view.head.activations.retain(|activated| activated != name);
}

/// Oldest first.
fn rows(view: &View) -> Result<Vec<(String, SnapshotRow)>> {
    let mut rows = view.all::<tables::Snapshots>()?;
    rows.sort_by_key(|(_, row)| row.id);
    Ok(rows)
}

pub fn list(view: &View) -> Result<Vec<Summary>> {
    let summary = |(name, row): (String, SnapshotRow)| {
        Ok(Summary {
            stale: if row.state == SnapshotState::Ready { objection(view, &name, &row)? } else { None },
            active: view.head.activations.last() == Some(&name),
            kept: manifest(view, &row)?.counts.kept,
            shadow: row.is_shadow,
            name,
            state: row.state,
            series: row.series,
            created_at: row.created_at,
            benchmark_fence: row.fence,
        })
    };
    rows(view)?.into_iter().map(summary).collect()
}

/// Takes the name, from a `BLOCKED` snapshot if one has it. `documents` is how many the freeze pinned.
pub fn begin(view: &mut View, manifest: &Manifest, identity: &Identity, documents: u32) -> Result<SnapshotRow> {
    let name = &manifest.name;
    match view.get::<tables::Snapshots>(name)? {
        Some(row) if row.state == SnapshotState::Ready => {
            return Err(Error::Conflict(format!("snapshot '{name}' exists and never changes; choose another name")));
        }
        Some(row) => remove(view, name, row.id),
        None => {}
    }
    let row = SnapshotRow {
        id: view.head.next_snapshot,
        state: manifest.state,
        series: manifest.plan.series.clone(),
        is_shadow: manifest.shadow,
        created_at: manifest.created_at,
        commit: manifest.commit,
        documents,
        fence: manifest.benchmark_fence,
        certified: manifest.commit,
    };
    view.head.next_snapshot.0 += 1;
    view.put::<tables::FrozenUnder>(&row.id, identity);
    save(view, &row, manifest);
    Ok(row)
}

/// Ends a freeze in one commit. Only a `READY` snapshot of the live policy binds its series.
pub fn publish(
    view: &mut View,
    row: &SnapshotRow,
    mut manifest: Manifest,
    mut built: Option<Built>,
) -> Result<Manifest> {
    if let Some(built) = &mut built {
        built.membership.save(view, row.id);
        let late = if row.fence == view.head.fence { late_overlap(view, row)? } else { None };
        manifest.reasons.extend(late.map(|cause| format!("While it was being built, {cause}. Freeze again.")));
    }
    if row.fence != view.head.fence {
        manifest.reasons.push(format!(
            "The fence moved from {} to {} while it was being built. Freeze again.",
            row.fence, view.head.fence
        ));
    }
    let built = built.filter(|_| manifest.reasons.is_empty());
    manifest.state = if built.is_some() { SnapshotState::Ready } else { SnapshotState::Blocked };
    if let Some(built) = built.filter(|_| !row.is_shadow) {
        built.ledger.save_as_ledger(view, &row.series);
        view.put::<tables::Series>(&row.series, &serde_json::json!(manifest.plan.splitting));
    }
    save(view, row, &manifest);
    Ok(manifest)
}

/// Blocks the snapshots that a process which is gone was building.
pub fn abandon_unfinished(view: &mut View) -> Result<()> {
    for (_, row) in rows(view)?.into_iter().filter(|(_, row)| row.state == SnapshotState::Building) {
        let mut manifest = manifest(view, &row)?;
        manifest.state = SnapshotState::Blocked;
        manifest.reasons.push("The freeze was interrupted. Freeze again.".into());
        view.clear::<tables::Relatives>(&row.id);
        save(view, &row, &manifest);
    }
    Ok(())
}

/// Why the snapshot may not be activated, exported or trained on now, if it may not.
pub fn objection(view: &View, name: &str, row: &SnapshotRow) -> Result<Option<String>> {
    if row.state != SnapshotState::Ready {
        return Ok(Some(format!("snapshot '{name}' is not READY; `dedupd snapshot show {name}` says why")));
    }
    if row.fence < view.head.fence {
        return Ok(Some(format!(
            "snapshot '{name}' is stale: it was checked at fence {}, and the fence is now {}; freeze a new one, \
             or try `dedupd snapshot recertify {name}`",
            row.fence, view.head.fence
        )));
    }
    Ok(late_overlap(view, row)?.map(|cause| format!("snapshot '{name}' is stale: {cause}; freeze a new one")))
}

pub fn require_usable(view: &View, name: &str) -> Result<SnapshotRow> {
    let row = find(view, name)?;
    objection(view, name, &row)?.map_or(Ok(row), |objection| Err(Error::Denied(objection)))
}

/// Looks for a kept document that has been found contaminated since the snapshot was last certified.
fn late_overlap(view: &View, row: &SnapshotRow) -> Result<Option<String>> {
    let since = Commit(row.certified.0 + 1);
    let mut late = view.scan_from::<tables::LateOverlaps>(&since).peekable();
    if late.peek().is_none() {
        return Ok(None);
    }
    let (membership, active) = (Membership::load(view, row.id)?, evals::active_sets(view)?);
    for entry in late {
        let ((_, doc, id), ()) = entry?;
        if let Some(set) = active.get(&id).filter(|_| membership.keeps(doc))
            && view.get::<tables::Approvals>(&(doc, id))?.is_none()
        {
            return Ok(Some(format!("a document that it keeps was found to overlap '{}'", set.name)));
        }
    }
    Ok(None)
}

/// The `READY` snapshots that keep any of `docs`, and how many.
pub fn holding(view: &View, docs: &RoaringBitmap) -> Result<Vec<(String, u64)>> {
    let mut holding = Vec::new();
    for (name, row) in rows(view)?.into_iter().filter(|(_, row)| row.state == SnapshotState::Ready) {
        holding.push((name, Membership::load(view, row.id)?.kept().intersection_len(docs)));
    }
    holding.retain(|&(_, documents)| documents > 0);
    Ok(holding)
}

/// Whether it keeps a document that was deleted before the set of this fence could be looked for in it, or a
/// descendant of one.
pub fn unscanned_deleted(view: &View, membership: &Membership, fence: Fence) -> Result<bool> {
    let is_unscanned = |row: &DocumentRow| row.tombstone.is_some_and(|tombstone| tombstone.scanned_fence < fence);
    for doc in (membership.kept() & &*view.deleted).iter().map(DocId) {
        if is_unscanned(&view.document(doc)?) {
            return Ok(true);
        }
    }
    let (mut orphans, mut seen) = (Vec::new(), RoaringBitmap::new());
    for row in view.scan::<tables::Children>(&()).take_while(|_| view.head.deleted > 0) {
        let ((_, child), ()) = row?;
        let parents = evals::parents(view, child, &view.document(child)?.document)?;
        orphans.extend(parents.iter().any(|(_, parent)| is_unscanned(parent)).then_some(child));
    }
    while let Some(doc) = orphans.pop() {
        if seen.insert(doc.0) {
            orphans.extend(evals::children(view, doc)?);
        }
    }
    Ok(!seen.is_disjoint(&membership.kept()))
}

/// Brings a snapshot up to the present fence, if the finished scan found nothing in what it keeps.
pub fn recertify(view: &mut View, name: &str) -> Result<Manifest> {
    let row = SnapshotRow { fence: view.head.fence, ..find(view, name)? };
    if view.head.scan.is_some() {
        return Err(Error::Denied(
            "the scan for a new evaluation set is unfinished; wait with `dedupd eval wait`".into(),
        ));
    }
    if let Some(objection) = objection(view, name, &row)? {
        return Err(Error::Denied(objection));
    }
    let (mut manifest, membership) = (manifest(view, &row)?, Membership::load(view, row.id)?);
    let newest = evals::active_sets(view)?.into_values().map(|set| set.fence_sequence).max();
    if unscanned_deleted(view, &membership, newest.unwrap_or_default())? {
        let cause =
            "keeps documents, or their descendants, that were deleted before they could be scanned for the newest set";
        return Err(Error::Denied(format!("snapshot '{name}' {cause}; freeze a new one")));
    }
    manifest.recertified_from =
        manifest.recertified_from.or(Some(manifest.benchmark_fence)).filter(|&from| from < row.fence);
    manifest.describe_registry(view, &membership)?;
    save(view, &SnapshotRow { certified: view.head.commit, ..row }, &manifest);
    Ok(manifest)
}

/// Removes all but the newest `keep` snapshots that are `READY` in each series, and the `BLOCKED` ones older
/// than those. Spares the active one and any that a permit or a model names. Shadows' snapshots are counted
/// apart. Returns the names removed.
pub fn prune(view: &mut View, keep: u32) -> Result<Vec<String>> {
    let mut spared: BTreeSet<String> =
        view.all::<tables::Runs>()?.into_iter().flat_map(|(_, snapshots)| snapshots).collect();
    spared.extend(view.all::<tables::Models>()?.into_iter().flat_map(|(_, model)| model.snapshots));
    spared.extend(view.head.activations.last().cloned());
    let (mut newer, mut removed) = (BTreeMap::<_, u32>::new(), Vec::new());
    for (name, row) in rows(view)?.into_iter().rev() {
        let newer = newer.entry((row.series, row.is_shadow)).or_default();
        if *newer >= keep && row.state != SnapshotState::Building && !spared.contains(&name) {
            remove(view, &name, row.id);
            removed.insert(0, name);
        }
        *newer += u32::from(row.state == SnapshotState::Ready);
    }
    Ok(removed)
}
