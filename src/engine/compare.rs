//! The background half of a trial: build the shadow, then freeze under both policies at one commit and compare.

use super::Crew;
use super::trials::{Trial, TrialState, find, save};
use crate::error::Result;
use crate::evals;
use crate::review::{self, SampleOptions, Sampler};
use crate::snapshot::{self, Manifest, Membership, Sides};
use crate::store::{SnapshotState, View, tables};

impl Crew {
    /// Builds and compares every shadow that waits for it. One that fails does not hold up the others.
    pub fn run_trials(&self) -> Result<()> {
        let (view, mut waiting) = (self.core.store.view()?, Vec::new());
        for name in view.head.shadows.keys() {
            waiting.extend((find(&view, name)?.state == TrialState::Building).then(|| name.clone()));
        }
        drop(view);
        let run = |name: &String| match self.catch_up(Some(name)).and_then(|_| self.compare(name)) {
            Err(_) if !self.core.store.view()?.head.shadows.contains_key(name) => Ok(()),
            done => done,
        };
        waiting.iter().map(run).fold(Ok(()), Result::and)
    }

    fn compare(&self, name: &str) -> Result<()> {
        let (core, _turn) = (&self.core, self.core.turn.lock());
        let level = self.draw_level(name)?;
        let (live, mut shadow) = (core.view_of(None)?, core.view_of(Some(name))?);
        drop(level);
        // The shadow's clusters may tie more documents to a leak. That is written down only if it is promoted.
        evals::taint_again(&mut shadow)?;

        let (options, live_sketcher, sketcher) =
            (find(&live, name)?.options, core.sketcher_as_is(&live)?, core.sketcher(&shadow)?);
        let mut baseline =
            Manifest::begin(&live, name, &live_sketcher.policy, options.plan(&live, &live_sketcher.policy)?)?;
        let before = snapshot::build(core.context(&live, &live_sketcher), &mut baseline, |_| Ok(()))?.membership;
        let begun = Manifest::begin(
            &shadow,
            &snapshot_name(&live, name)?,
            &sketcher.policy,
            options.plan(&shadow, &sketcher.policy)?,
        )?;
        let manifest = self.freeze("shadow", (&shadow, &sketcher), Manifest { shadow: true, ..begun }, None)?;

        let mut view = core.view_of(Some(name))?;
        let id = snapshot::find(&view, &manifest.name)?.id;
        let memberships = Sides { live: &before, shadow: &Membership::load(&view, id)? };
        let comparison = snapshot::compare(&view, Sides { live: &baseline, shadow: &manifest }, memberships)?;
        let (changed, sampling) = (snapshot::changed(memberships), SampleOptions::default());
        view.put::<tables::Changes>(&id, &changed);
        let sampler = Sampler {
            view: &view,
            sketchers: (&sketcher, &sketcher),
            snapshot: id,
            manifest: &manifest,
            membership: memberships.shadow,
        };
        let (pairs, name) = (sampler.draw(&sampling)?, name.to_owned());
        self.writer.change(move |view| {
            let trial = find(view, &name)?;
            // It was asked for again meanwhile, on other candidates.
            if trial.options != options {
                return Ok(());
            }
            view.put::<tables::Changes>(&id, &changed);
            let sample = Some(review::enqueue(view, &manifest, sampling.seed, pairs)?);
            save(view, &Trial { state: TrialState::Compared, comparison: Some(comparison), sample, ..trial });
            Ok(())
        })
    }

    pub fn free_unused_indexes(&self) -> Result<()> {
        self.outwait_checks();
        self.writer.change(|view| view.free_unused_indexes())?;
        self.core.store.compact()
    }
}

/// `shadow-NAME`, with a number if a finished snapshot has that name.
fn snapshot_name(view: &View, policy: &str) -> Result<String> {
    let mut name = format!("shadow-{policy}");
    for number in 2.. {
        if view.get::<tables::Snapshots>(&name)?.is_none_or(|row| row.is_shadow && row.state != SnapshotState::Ready) {
            break;
        }
        name = format!("shadow-{policy}-{number}");
    }
    Ok(name)
}
