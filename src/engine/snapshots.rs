//! Everything that is asked of a snapshot once it is frozen.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Engine;
use crate::error::{Error, Result};
use crate::gate::{self, Caller};
use crate::snapshot::{
    self, Audit, AuditOptions, Column, Diff, Manifest, Member, Membership, Piece, Summary, Verification,
};
use crate::store::{Part, SnapshotRow, Split, View, tables};

/// Ids can repeat. The member at the top is a kept one, if any is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct MemberAnswer {
    #[serde(flatten)]
    pub member: Member,
    /// The other candidates with this id.
    pub others: Vec<Member>,
}

impl Engine {
    /// Every snapshot, oldest first.
    pub(crate) fn snapshots(&self) -> Result<Vec<Summary>> {
        snapshot::list(&self.view()?)
    }

    /// The manifest, with what has been reviewed and deleted since the freeze.
    pub(crate) fn manifest(&self, name: &str) -> Result<Manifest> {
        let view = self.view()?;
        let mut manifest = snapshot::manifest(&view, &snapshot::find(&view, name)?)?;
        manifest.metrics.review_agreement_rate =
            self.rates_of(&manifest.policy_digest)?.and_then(|rates| rates.agreement_rate);
        if view.head.deleted > 0 && manifest.members_digest.is_some() {
            let (_, membership) = self.membership(&view, name)?;
            let deleted =
                Split::ALL.map(|split| (split, membership.of(Part::Kept(split)).intersection_len(&view.deleted)));
            manifest.deleted = deleted.into_iter().filter(|&(_, documents)| documents > 0).collect();
        }
        Ok(manifest)
    }

    /// Hands over every candidate of a snapshot, in order of arrival.
    pub fn members(&self, name: &str, each: impl FnMut(Member) -> Result<()>) -> Result<()> {
        let view = self.view()?;
        let (row, membership) = self.membership(&view, name)?;
        snapshot::members(&view, row.id, &membership, each)
    }

    /// What a snapshot did with the document that has this id or key.
    pub(crate) fn member(&self, name: &str, id: &str) -> Result<MemberAnswer> {
        let view = self.view()?;
        let (row, membership) = self.membership(&view, name)?;
        let members = view.named(id)?.into_iter().filter_map(|(doc, named)| {
            Some(snapshot::member(&view, row.id, doc, named.document, membership.part(doc)?))
        });
        let mut others = members.collect::<Result<Vec<_>>>()?;
        others.sort_by_key(|member| member.state);
        let member = others.first().cloned().ok_or_else(|| Error::not_found("candidate of that snapshot named", id))?;
        Ok(MemberAnswer { member, others: others.split_off(1) })
    }

    /// How documents' fates differ between two snapshots.
    pub(crate) fn diff(&self, before: &str, after: &str) -> Result<Diff> {
        let view = self.view()?;
        snapshot::diff(&view, &self.membership(&view, before)?.1, &self.membership(&view, after)?.1)
    }

    /// `export` is the SHA-256 of an export's manifest, to be checked as well.
    pub(crate) fn verify(&self, name: &str, export: Option<[u8; 32]>) -> Result<Verification> {
        let (_verifying, view) = (self.verifying.lock(), self.view()?);
        self.membership(&view, name)?;
        let core = &self.crew.core;
        snapshot::verify(core.context(&view, &*core.sketcher(&view)?), &*core.matcher(&view)?, name, export)
    }

    /// The columns of an export. Denied unless the snapshot may be exported.
    pub(crate) fn columns(&self, name: &str, with_cluster: bool) -> Result<Vec<(String, Column)>> {
        let view = self.view()?;
        snapshot::require_usable(&view, name)?;
        snapshot::columns(&view, &self.membership(&view, name)?.1, with_cluster)
    }

    /// Hands over one split's records. Denied if the snapshot may not be exported, at the start or at the end.
    pub fn records(
        &self,
        name: &str,
        split: Split,
        with_cluster: bool,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let view = self.view()?;
        let row = snapshot::require_usable(&view, name)?;
        let core = &self.crew.core;
        let sketcher = core.sketcher_as_is(&view)?;
        snapshot::records(
            core.context(&view, &sketcher),
            (row.id, &self.membership(&view, name)?.1),
            split,
            with_cluster,
            |_, record| each(record),
        )?;
        fail::fail_point!("mid-export");
        snapshot::require_usable(&self.view()?, name).map(drop)
    }

    /// Hands over a snapshot as one portion of a backfill. The store must not have changed since the freeze.
    pub(crate) fn portion(&self, name: &str, with_cluster: bool, each: impl FnMut(Piece) -> Result<()>) -> Result<()> {
        let (view, core) = (self.view()?, &self.crew.core);
        let (row, membership) = self.membership(&view, name)?;
        let (sketcher, group_by) = (core.sketcher(&view)?, snapshot::manifest(&view, &row)?.plan.splitting.group_by);
        snapshot::portion(core.context(&view, &sketcher), (row.id, &membership), (&group_by, with_cluster), each)
    }

    /// The gate's last word on an export, given the SHA-256 of its manifest, which `verify` can later ask about.
    /// `deleted` is how many deleted documents that manifest counts.
    pub(crate) fn finish_export(&self, caller: &Caller, name: &str, manifest: [u8; 32], deleted: u64) -> Result<()> {
        self.decide(caller, "snapshot export", name, move |view, name| {
            let row = snapshot::require_usable(view, name)?;
            if view.head.deleted > 0
                && Membership::load(view, row.id)?.kept().intersection_len(&view.deleted) != deleted
            {
                return Err(Error::Denied(format!(
                    "a document of '{name}' was deleted during the export; export it again"
                )));
            }
            view.put::<tables::Exports>(&(row.id, manifest), &());
            Ok(())
        })
    }

    /// Makes a snapshot the one that new permits are for. Denied if it is stale, blocked or a shadow's.
    pub(crate) fn activate(&self, caller: &Caller, name: &str) -> Result<()> {
        self.decide(caller, "snapshot activate", name, gate::activate)
    }

    /// Brings a snapshot up to the fence. Denied unless the finished scan found nothing in what it keeps.
    pub(crate) fn recertify(&self, caller: &Caller, name: &str) -> Result<Manifest> {
        self.decide(caller, "snapshot recertify", name, snapshot::recertify)
    }

    /// Returns the snapshot that is active now.
    pub(crate) fn rollback(&self, caller: &Caller) -> Result<String> {
        let active = self.view()?.head.activations.last().cloned().unwrap_or_default();
        self.decide(caller, "snapshot rollback", &format!("from {active}"), |view, _| gate::rollback(view))
    }

    /// Returns the names removed.
    pub(crate) fn prune(&self, caller: &Caller, keep: u32) -> Result<Vec<String>> {
        self.decide(caller, "snapshot prune", &format!("keep {keep}"), move |view, _| snapshot::prune(view, keep))
    }

    /// Finds the leaks between sources that stand for splits.
    pub(crate) fn audit(&self, options: &AuditOptions) -> Result<Audit> {
        let (view, core) = (self.view()?, &self.crew.core);
        snapshot::audit(core.context(&view, &*core.sketcher(&view)?), options)
    }

    pub(super) fn membership(&self, view: &View, name: &str) -> Result<(SnapshotRow, Arc<Membership>)> {
        const CACHED: usize = 4;
        let (row, mut cache) = (snapshot::find(view, name)?, self.memberships.lock());
        if let Some((_, membership)) = cache.iter().find(|(id, _)| *id == row.id) {
            return Ok((row, membership.clone()));
        }
        if view.get::<tables::Parts>(&(row.id, 0))?.is_none() {
            return Err(Error::Denied(format!(
                "snapshot '{name}' has no members; `dedupd snapshot show {name}` says why"
            )));
        }
        let membership = Arc::new(Membership::load(view, row.id)?);
        cache.insert(0, (row.id, membership.clone()));
        cache.truncate(CACHED);
        Ok((row, membership))
    }
}
