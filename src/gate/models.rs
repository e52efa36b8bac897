//! Models, and the evaluation sets on which their scores no longer count.
//!
//! Nothing marks a model as frozen. That follows from its snapshots and the overlaps, and neither
//! is ever taken back, so nothing can thaw it.

use std::collections::{BTreeMap, BTreeSet};

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::permits::{check_permit, find_permit, require_promotable};
use crate::error::{Error, Result, check_name};
use crate::ids::{DocId, SetId};
use crate::snapshot::{Membership, find, unscanned_deleted};
use crate::store::{ModelRow, PermitKind, SnapshotRow, View, tables};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct NewModel {
    /// The model's or checkpoint's name
    pub name: String,
    /// The permit that it was trained under
    #[arg(long)]
    pub permit: String,
    /// A model that it was started, merged or distilled from; repeat for several
    #[arg(long = "parent", value_name = "MODEL")]
    #[serde(default)]
    pub parents: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub name: String,
    pub permit: String,
    pub parents: Vec<String>,
    /// All that its run and its ancestors were trained on.
    pub snapshots: Vec<String>,
    /// Sets that overlap those snapshots. Its scores on them are void.
    pub frozen_evals: Vec<String>,
    /// Sets whose scan is unfinished, that are retired, or that came after one of its documents was deleted.
    pub unknown_evals: Vec<String>,
}

/// A checkpoint is recorded even if its permit has lapsed: a model that is not recorded cannot be warned about.
pub fn add_model(view: &mut View, NewModel { name, permit, parents }: NewModel) -> Result<()> {
    check_name("model", &name)?;
    let granted = find_permit(view, &permit)?;
    if let Some(known) = view.get::<tables::Models>(&name)? {
        let is_retry = (&known.permit, &known.parents) == (&permit, &parents);
        return if is_retry {
            Ok(())
        } else {
            Err(Error::Conflict(format!("model '{name}' is already recorded; choose another name")))
        };
    }
    if granted.kind == PermitKind::Promote {
        check_permit(view, &permit)?;
    }
    let mut snapshots = BTreeSet::from_iter(view.require::<tables::Runs>(&granted.run)?);
    for parent in &parents {
        snapshots.extend(find_model(view, parent)?.snapshots);
    }
    require_promotable(view, granted.kind, &snapshots)?;
    view.put::<tables::Models>(&name, &ModelRow { permit, parents, snapshots: snapshots.into_iter().collect() });
    Ok(())
}

fn find_model(view: &View, name: &str) -> Result<ModelRow> {
    view.get::<tables::Models>(&name.into())?.ok_or_else(|| Error::not_found("model", name))
}

pub fn model(view: &View, name: &str) -> Result<Model> {
    let ModelRow { permit, parents, snapshots } = find_model(view, name)?;
    let mut overlapping = BTreeMap::<SetId, RoaringBitmap>::new();
    for row in view.scan::<tables::Overlaps>(&()) {
        let ((doc, set), _) = row?;
        overlapping.entry(set).or_default().insert(doc.0);
    }
    let (sets, mut frozen) = (view.all::<tables::Sets>()?, BTreeSet::new());
    let unfinished =
        sets.iter().filter(|(_, set)| set.retired_at.is_some() || set.fence_sequence > view.head.scanned_fence);
    let mut unknown: BTreeSet<_> = unfinished.map(|(_, set)| set.name.clone()).collect();
    for name in &snapshots {
        let row = find(view, name)?;
        let membership = Membership::load(view, row.id)?;
        for (_, set) in &sets {
            unknown.extend(unscanned_deleted(view, &membership, set.fence_sequence)?.then(|| set.name.clone()));
        }
        for (&set, docs) in &overlapping {
            if leaks(view, (&row, &membership), set, docs)? > 0 {
                frozen.insert(view.require::<tables::Sets>(&set)?.name);
            }
        }
    }
    let unknown_evals = unknown.difference(&frozen).cloned().collect();
    Ok(Model {
        name: name.into(),
        permit,
        parents,
        snapshots,
        frozen_evals: frozen.into_iter().collect(),
        unknown_evals,
    })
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

/// How many of `docs` the snapshot keeps. An approval excuses one only if it came before the freeze.
pub(super) fn leaks(
    view: &View,
    (row, membership): (&SnapshotRow, &Membership),
    set: SetId,
    docs: &RoaringBitmap,
) -> Result<u64> {
    let mut leaks = 0;
    for doc in docs.iter().map(DocId).filter(|&doc| membership.keeps(doc)) {
        leaks +=
            u64::from(view.get::<tables::Approvals>(&(doc, set))?.is_none_or(|approval| approval.commit > row.commit));
    }
    Ok(leaks)
}
