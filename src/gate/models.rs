//! Models, and the evaluation sets on which their scores no longer count.
//!
//! Nothing marks a model as frozen. That follows from its snapshots and the overlaps, and neither
//! is ever taken back. Only an admin's ruling that a match was false can thaw it, and the model lists that.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::permits::{check_permit, find_permit, require_promotable};
use super::standing::{Dismissal, Leaks};
use crate::error::{Error, Result, check_name};
use crate::evals;
use crate::snapshot::{Membership, find, unscanned_deleted};
use crate::store::{ModelRow, PermitKind, SnapshotState, View, tables};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct NewModel {
    /// The model's or checkpoint's name
    pub name: String,
    /// The permit that it was trained under
    #[arg(long, required_unless_present = "snapshots")]
    pub permit: Option<String>,
    /// A snapshot that it was trained on without a permit; repeat for several
    #[arg(long = "snapshot", value_name = "NAME")]
    #[serde(default)]
    pub snapshots: Vec<String>,
    /// A model that it was started, merged or distilled from; repeat for several
    #[arg(long = "parent", value_name = "MODEL")]
    #[serde(default)]
    pub parents: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub name: String,
    /// Null if it was trained without one.
    pub permit: Option<String>,
    pub parents: Vec<String>,
    /// All that its run and its ancestors were trained on.
    pub snapshots: Vec<String>,
    /// Sets that overlap those snapshots. Its scores on them are void.
    pub frozen_evals: Vec<String>,
    /// Sets of which those snapshots hold only fragments, whose scan is unfinished, that are retired, or that came
    /// after one of its documents was deleted.
    pub unknown_evals: Vec<String>,
    /// Matches in those snapshots that an admin ruled false. Its standing rests on them.
    pub dismissals: Vec<Dismissal>,
}

/// A checkpoint is recorded even if its permit has lapsed, or it had none: a model that is not recorded cannot be
/// warned about.
pub fn add_model(view: &mut View, NewModel { name, permit, snapshots, parents }: NewModel) -> Result<()> {
    check_name("model", &name)?;
    let granted = permit.as_deref().map(|permit| find_permit(view, permit)).transpose()?;
    if granted.is_none() && snapshots.is_empty() {
        return Err(Error::Invalid("a model needs its permit, or the snapshots that it was trained on".into()));
    }
    if let Some(known) = view.get::<tables::Models>(&name)? {
        let has_snapshots = snapshots.iter().all(|snapshot| known.snapshots.contains(snapshot));
        return if known.permit == permit && known.parents == parents && has_snapshots {
            Ok(())
        } else {
            Err(Error::Conflict(format!("model '{name}' is already recorded; choose another name")))
        };
    }
    for snapshot in &snapshots {
        if find(view, snapshot)?.state != SnapshotState::Ready {
            return Err(Error::Conflict(format!("snapshot '{snapshot}' is not READY, so it was never exported")));
        }
    }
    let mut snapshots = BTreeSet::from_iter(snapshots);
    for parent in &parents {
        snapshots.extend(find_model(view, parent)?.snapshots);
    }
    if let Some(granted) = granted {
        if granted.kind == PermitKind::Promote {
            check_permit(view, &granted.permit)?;
        }
        snapshots.extend(view.require::<tables::Runs>(&granted.run)?);
        require_promotable(view, granted.kind, &snapshots)?;
    }
    view.put::<tables::Models>(&name, &ModelRow { permit, parents, snapshots: snapshots.into_iter().collect() });
    Ok(())
}

fn find_model(view: &View, name: &str) -> Result<ModelRow> {
    view.get::<tables::Models>(&name.into())?.ok_or_else(|| Error::not_found("model", name))
}

pub fn model(view: &View, name: &str) -> Result<Model> {
    let ModelRow { permit, parents, snapshots } = find_model(view, name)?;
    let sets = view.all::<tables::Sets>()?;
    let active = evals::active_sets(view)?;
    let mut frozen = BTreeSet::new();
    let mut unknown = BTreeSet::new();
    let mut dismissals = Vec::new();
    for (id, set) in &sets {
        let is_protected = active.values().any(|version| version.name == set.name);
        if !is_protected || active.contains_key(id) && set.fence_sequence > view.head.scanned_fence {
            unknown.insert(set.name.clone());
        }
    }
    let mut all_leaks = Vec::new();
    for (set, overlaps) in evals::set_overlaps(view)? {
        all_leaks.push((view.require::<tables::Sets>(&set)?.name, Leaks::of(view, set, &overlaps)?));
    }
    for snapshot in &snapshots {
        let row = find(view, snapshot)?;
        let membership = Membership::load(view, row.id)?;
        for (_, set) in &sets {
            if unscanned_deleted(view, &membership, set.fence_sequence)? {
                unknown.insert(set.name.clone());
            }
        }
        for (set, leaks) in &all_leaks {
            if !leaks.kept(&leaks.certain, &row, &membership).is_empty() {
                frozen.insert(set.clone());
            }
            if !leaks.kept(&leaks.fragments, &row, &membership).is_empty() {
                unknown.insert(set.clone());
            }
            for (&doc, dismissal) in &leaks.dismissed {
                if membership.keeps(doc) && !dismissals.contains(dismissal) {
                    dismissals.push(dismissal.clone());
                }
            }
        }
    }
    let unknown_evals = unknown.difference(&frozen).cloned().collect();
    let frozen_evals = frozen.into_iter().collect();
    Ok(Model { name: name.into(), permit, parents, snapshots, frozen_evals, unknown_evals, dismissals })
}

/// Every model, in order of name.
pub fn models(view: &View) -> Result<Vec<Model>> {
    view.all::<tables::Models>()?.iter().map(|(name, _)| model(view, name)).collect()
}

/// The models that were trained on any of these snapshots, descendants included.
pub fn trained_on(view: &View, snapshots: &[&String]) -> Result<Vec<String>> {
    let mut models = view.all::<tables::Models>()?;
    models.retain(|(_, model)| snapshots.iter().any(|name| model.snapshots.contains(name)));
    Ok(models.into_iter().map(|(name, _)| name).collect())
}
