//! Reviews and reports.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Engine;
use crate::error::{Error, Result};
use crate::gate::{self, Caller, DatedLeak};
use crate::policy::Sketcher;
use crate::review::{self, Imported, Judgement, LabelOptions, Pair, Rates, Sample, SampleOptions, Sampler, ShownPair};
use crate::snapshot::{self, Manifest, Statistics};
use crate::store::{SnapshotState, View, tables};

/// All that a snapshot's report shows.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub manifest: Manifest,
    /// Why a `READY` snapshot can no longer be used.
    pub stale: Option<String>,
    pub active: bool,
    /// Null for a snapshot that was blocked before it had members.
    pub statistics: Option<Statistics>,
    pub review: Option<Rates>,
    /// Up to 100 of its candidates that overlap a set.
    pub leaks: Vec<DatedLeak>,
}

impl Engine {
    /// The figures of a snapshot's report.
    pub(crate) fn report(&self, name: &str) -> Result<Report> {
        let manifest = self.manifest(name)?;
        let view = self.view_for(&manifest)?;
        let statistics = manifest.members_digest.is_some().then(|| {
            let (row, membership) = self.membership(&view, name)?;
            let own = Sketcher::new(&view.require::<tables::FrozenUnder>(&row.id)?.policy)?;
            snapshot::statistics(&view, (&own, &*self.crew.core.sketcher(&view)?), row.id, &membership)
        });
        let stale = snapshot::objection(&view, name, &snapshot::find(&view, name)?)?;
        let leaks = match statistics {
            Some(_) => gate::dated_leaks(&view, &self.membership(&view, name)?.1)?,
            None => Vec::new(),
        };
        Ok(Report {
            leaks,
            stale: stale.filter(|_| manifest.state == SnapshotState::Ready),
            active: view.head.activations.last().is_some_and(|active| active == name),
            statistics: statistics.transpose()?,
            review: self.rates_of(&manifest.policy_digest)?,
            manifest,
        })
    }

    /// Draws pairs from a snapshot, and adds them to the review queue.
    pub(crate) fn sample(&self, options: &SampleOptions) -> Result<Sample> {
        let usable =
            self.snapshots()?.into_iter().filter(|snapshot| snapshot.state == SnapshotState::Ready && !snapshot.shadow);
        let name = options.snapshot.clone().or_else(|| Some(usable.max_by_key(|snapshot| snapshot.active)?.name));
        let name = name.ok_or_else(|| {
            Error::Conflict("there is no snapshot to sample; run `dedupd snapshot freeze NAME`".into())
        })?;
        let manifest = self.manifest(&name)?;
        let view = self.view_for(&manifest)?;
        let (row, membership) = self.membership(&view, &name)?;
        let own = Sketcher::new(&view.require::<tables::FrozenUnder>(&row.id)?.policy)?;
        let sketchers = (&own, &*self.crew.core.sketcher(&view)?);
        let pairs = Sampler { view: &view, sketchers, snapshot: row.id, manifest: &manifest, membership: &membership }
            .draw(options)?;
        let seed = options.seed;
        self.crew.writer.change(move |view| review::enqueue(view, &manifest, seed, pairs))
    }

    /// The pairs that wait for a person's label.
    pub(crate) fn review_queue(&self) -> Result<Vec<Pair>> {
        review::queue(&self.view()?)
    }

    /// A sampled pair with its texts. Denied if either is contaminated.
    pub(crate) fn pair(&self, name: &str) -> Result<ShownPair> {
        review::show(&self.view()?, name)
    }

    pub(crate) fn label(
        &self,
        caller: &Caller,
        options: LabelOptions,
        judgements: Vec<(String, Option<Judgement>)>,
    ) -> Result<Imported> {
        let name = options.name.unwrap_or_else(|| caller.name.clone());
        self.crew.writer.change(move |view| review::label(view, options.by, &name, judgements))
    }

    /// What the labels say about each policy that has been sampled.
    pub(crate) fn review_rates(&self) -> Result<Vec<Rates>> {
        review::rates(&self.view()?)
    }

    pub(super) fn rates_of(&self, policy_digest: &str) -> Result<Option<Rates>> {
        Ok(self.review_rates()?.into_iter().find(|rates| rates.policy_digest == policy_digest))
    }

    /// A view of the index that the snapshot was frozen from, or of the live one if that is gone.
    fn view_for(&self, manifest: &Manifest) -> Result<View<'_>> {
        let mut view = self.view()?;
        let documents = snapshot::find(&view, &manifest.name)?.documents;
        if manifest.shadow && view.head.shadows.get(&manifest.policy).is_some_and(|index| index.documents >= documents)
        {
            view.swap_shadow(&manifest.policy)?;
        }
        Ok(view)
    }
}
