//! Freezing snapshots, and everything that is asked of them.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Engine, ScanProgress};
use crate::error::{Error, Result, check_name};
use crate::gate::{self, Caller};
use crate::snapshot::{
    self, Audit, AuditOptions, Column, Context, Diff, FreezeOptions, Manifest, Member, Membership, Plan, Summary,
    Verification,
};
use crate::store::{SnapshotRow, SnapshotState, Split, View, tables};

/// Ids can repeat. The member at the top is a kept one, if any is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct MemberAnswer {
    #[serde(flatten)]
    pub member: Member,
    /// The other candidates with this id.
    pub others: Vec<Member>,
}

impl Engine {
    /// Returns the manifest of a snapshot that is `READY`, or `BLOCKED` with reasons.
    pub fn freeze(&self, caller: &Caller, name: &str, options: &FreezeOptions) -> Result<Manifest> {
        check_name("snapshot", name)?;
        let _turn = self.freezing.lock();
        Plan::new(&self.view()?, self.policy(), options)?;
        self.wait_for_scan(Duration::from_secs(options.scan_timeout.unwrap_or(3600).into()))?;

        let view = self.view()?;
        let mut manifest = Manifest::begin(&view, name, self.policy(), Plan::new(&view, self.policy(), options)?)?;
        let (begun, documents) = (manifest.clone(), view.head.documents);
        let row = self.writer.change(move |view| snapshot::begin(view, &begun, documents))?;
        manifest.reasons.extend(self.scan_progress(&view).map(|ScanProgress { scanned, total, failure }| match failure {
            Some(cause) => format!("The scan for a new evaluation set failed: {cause}. Remove the cause, and freeze again."),
            None => format!("The scan for a new evaluation set timed out at {scanned} of {total} documents. Run `dedupd eval wait`, and freeze again."),
        }));
        let (fence, lowest) = (view.head.fence, self.policy().benchmark_fence);
        manifest.reasons.extend((fence < lowest).then(|| {
            format!(
                "The fence is {fence}, under the policy's benchmarkFence of {lowest}. Add the missing evaluation sets."
            )
        }));

        let id = row.id;
        let save = |rows: Vec<_>| {
            self.writer.change(move |view| {
                rows.iter().for_each(|(doc, row)| view.put::<tables::Relatives>(&(id, *doc), row));
                Ok(())
            })
        };
        let built =
            manifest.reasons.is_empty().then(|| snapshot::build(self.context(&view), &mut manifest, save)).transpose();
        let (built, failure) = built.map_or_else(|error| (None, Some(error)), |built| (built, None));
        manifest.reasons.extend(failure.as_ref().map(|error| format!("The freeze failed: {error}.")));
        let entry = (caller.name.clone(), "snapshot freeze", name.to_owned());
        let published = self.writer.change(move |view| {
            let manifest = snapshot::publish(view, &row, manifest, built)?;
            gate::log(view, entry, manifest.reasons.first().cloned());
            Ok(manifest)
        });
        let manifest = failure.map_or(published, Err)?;
        if options.activate && manifest.state == SnapshotState::Ready {
            self.activate(caller, name)?;
        }
        Ok(manifest)
    }

    pub fn snapshots(&self) -> Result<Vec<Summary>> {
        snapshot::list(&self.view()?)
    }

    pub fn manifest(&self, name: &str) -> Result<Manifest> {
        let view = self.view()?;
        snapshot::manifest(&view, &snapshot::find(&view, name)?)
    }

    /// Hands over every candidate of a snapshot, in order of arrival.
    pub fn members(&self, name: &str, each: impl FnMut(Member) -> Result<()>) -> Result<()> {
        let view = self.view()?;
        let (row, membership) = self.membership(&view, name)?;
        snapshot::members(&view, row.id, &membership, each)
    }

    /// What a snapshot did with the document that has this id or key.
    pub fn member(&self, name: &str, id: &str) -> Result<MemberAnswer> {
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

    pub fn diff(&self, before: &str, after: &str) -> Result<Diff> {
        let view = self.view()?;
        snapshot::diff(&view, &self.membership(&view, before)?.1, &self.membership(&view, after)?.1)
    }

    /// `export` is the SHA-256 of an export's manifest, to be checked as well.
    pub fn verify(&self, name: &str, export: Option<[u8; 32]>) -> Result<Verification> {
        let view = self.view()?;
        self.membership(&view, name)?;
        snapshot::verify(self.context(&view), &*self.core.matcher(&view)?, name, export)
    }

    /// The columns of an export. Denied unless the snapshot may be exported.
    pub fn columns(&self, name: &str, with_cluster: bool) -> Result<Vec<(String, Column)>> {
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
        each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let view = self.view()?;
        let row = snapshot::require_usable(&view, name)?;
        snapshot::records(self.context(&view), (row.id, &self.membership(&view, name)?.1), split, with_cluster, each)?;
        fail::fail_point!("mid-export");
        snapshot::require_usable(&self.view()?, name).map(drop)
    }

    /// The gate's last word on an export, given the SHA-256 of its manifest, which `verify` can later ask about.
    pub fn finish_export(&self, caller: &Caller, name: &str, manifest: [u8; 32]) -> Result<()> {
        self.decide(caller, "snapshot export", name, move |view, name| {
            let row = snapshot::require_usable(view, name)?;
            view.put::<tables::Exports>(&(row.id, manifest), &());
            Ok(())
        })
    }

    pub fn activate(&self, caller: &Caller, name: &str) -> Result<()> {
        self.decide(caller, "snapshot activate", name, gate::activate)
    }

    pub fn recertify(&self, caller: &Caller, name: &str) -> Result<Manifest> {
        self.decide(caller, "snapshot recertify", name, snapshot::recertify)
    }

    /// Returns the snapshot that is active now.
    pub fn rollback(&self, caller: &Caller) -> Result<String> {
        let active = self.view()?.head.activations.last().cloned().unwrap_or_default();
        self.decide(caller, "snapshot rollback", &format!("from {active}"), |view, _| gate::rollback(view))
    }

    /// Returns the names removed.
    pub fn prune(&self, caller: &Caller, keep: u32) -> Result<Vec<String>> {
        self.decide(caller, "snapshot prune", &format!("keep {keep}"), move |view, _| snapshot::prune(view, keep))
    }

    pub fn audit(&self, options: &AuditOptions) -> Result<Audit> {
        snapshot::audit(self.context(&self.view()?), options)
    }

    fn context<'a>(&'a self, view: &'a View<'a>) -> Context<'a> {
        let core = &*self.core;
        Context {
            view,
            policy: &core.policy,
            sketcher: &core.sketcher,
            scratch: core.store.scratch(),
            memory: core.memory,
        }
    }

    fn membership(&self, view: &View, name: &str) -> Result<(SnapshotRow, Arc<Membership>)> {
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
