//! A freeze: pin a view, build beside ingest, and publish in one commit.

use std::time::Duration;

use super::{Crew, Engine, Progress, scanner};
use crate::error::{Result, check_name};
use crate::gate::{self, Caller};
use crate::policy::Sketcher;
use crate::snapshot::{self, FreezeOptions, Manifest, Plan};
use crate::store::{Identity, SnapshotState, View, tables};

impl Engine {
    /// Returns the manifest of a snapshot that is `READY`, or `BLOCKED` with reasons.
    pub fn freeze(&self, caller: &Caller, name: &str, options: &FreezeOptions) -> Result<Manifest> {
        check_name("snapshot", name)?;
        let core = &self.crew.core;
        let _turn = core.turn.lock();
        let sketcher = core.sketcher(&self.view()?)?;
        let plan = Plan::new(&self.view()?, &sketcher.policy, options)?;
        core.disk()?.require_room()?;
        self.wait_for_scan(Duration::from_secs(options.scan_timeout.unwrap_or(3600).into()))?;

        let view = self.view()?;
        let manifest = Manifest::begin(&view, name, &sketcher.policy, plan)?;
        let state = self.crew.freeze(&caller.name, (&view, &sketcher), manifest, self.scanner.failure())?.state;
        if options.activate && state == SnapshotState::Ready {
            self.activate(caller, name)?;
        }
        self.manifest(name)
    }
}

impl Crew {
    /// Builds and publishes the snapshot that `manifest` begins. The caller has the turn.
    pub fn freeze(
        &self,
        who: &str,
        (view, sketcher): (&View, &Sketcher),
        mut manifest: Manifest,
        scan_failure: Option<String>,
    ) -> Result<Manifest> {
        let (begun, identity, documents) = (manifest.clone(), Identity::of(sketcher), view.head.documents);
        let row = self.writer.change(move |view| snapshot::begin(view, &begun, &identity, documents))?;
        manifest.reasons.extend(scanner::progress(view, scan_failure).map(|Progress { scanned, total, failure }| match failure {
            Some(cause) => format!("The scan for a new evaluation set failed: {cause}. Remove the cause, and freeze again."),
            None => format!("The scan for a new evaluation set timed out at {scanned} of {total} documents. Run `dedupd eval wait`, and freeze again."),
        }));
        let (fence, lowest) = (view.head.fence, sketcher.policy.benchmark_fence);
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
        // A shadow is compared by its members, even if they may not be used.
        let is_wanted = manifest.reasons.is_empty() || manifest.shadow;
        let built =
            is_wanted.then(|| snapshot::build(self.core.context(view, sketcher), &mut manifest, save)).transpose();
        let (built, failure) = built.map_or_else(|error| (None, Some(error)), |built| (built, None));
        manifest.reasons.extend(failure.as_ref().map(|error| format!("The freeze failed: {error}.")));

        let entry = (who.to_owned(), "snapshot freeze", manifest.name.clone());
        let published = self.writer.change(move |view| {
            let manifest = snapshot::publish(view, &row, manifest, built)?;
            gate::log(view, entry, manifest.reasons.first().cloned());
            Ok(manifest)
        });
        failure.map_or(published, Err)
    }
}
