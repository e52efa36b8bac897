//! A policy on trial: its shadow index is built, compared with the live one, and promoted or discarded.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Engine, Progress};
use crate::error::{Error, Result};
use crate::evals;
use crate::gate::Caller;
use crate::ids::{DocId, IndexId};
use crate::policy::{Policy, Sketcher};
use crate::review::{Rates, Sample};
use crate::snapshot::{self, Comparison, FreezeOptions, Member, Plan};
use crate::store::{Identity, IndexHead, View, tables};

/// Each shadow takes as much disk as the live index.
const MOST_SHADOWS: usize = 4;

/// Which candidates a comparison is made on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, IntoParams, clap::Args)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct ShadowOptions {
    /// The series whose splits the comparison uses [default: default]
    #[arg(long, value_name = "NAME")]
    pub series: Option<String>,
    /// Compare on documents from these sources alone
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub sources: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    /// The policy's name.
    pub name: String,
    pub policy_digest: String,
    pub state: TrialState,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
    pub options: ShadowOptions,
    /// While it is being built and compared.
    pub progress: Option<Progress>,
    pub comparison: Option<Comparison>,
    /// The pairs that the comparison put in the review queue.
    pub sample: Option<Sample>,
    /// What their labels say so far.
    pub review: Option<Rates>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum TrialState {
    Building,
    Compared,
    Promoted,
    Discarded,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewNote {
    pub text: String,
    /// Figures of a trial training run, by name.
    pub results: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Note {
    pub text: String,
    pub results: BTreeMap<String, f64>,
    pub by: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
}

fn parse(stored: serde_json::Value) -> Result<Trial> {
    serde_json::from_value(stored).map_err(|error| Error::Corrupt(error.to_string()))
}

pub(super) fn find(view: &View, name: &str) -> Result<Trial> {
    parse(view.get::<tables::Trials>(&name.into())?.ok_or_else(|| Error::not_found("shadow of the policy", name))?)
}

pub(super) fn save(view: &mut View, trial: &Trial) {
    view.put::<tables::Trials>(&trial.name, &serde_json::json!(trial));
}

impl ShadowOptions {
    pub(super) fn plan(&self, view: &View, policy: &Policy) -> Result<Plan> {
        let Self { series, sources } = self.clone();
        Plan::new(view, policy, &FreezeOptions { series, sources, ..FreezeOptions::default() })
    }
}

impl Engine {
    /// Starts to build a shadow, or resumes it. One that is compared already is compared again on what is stored now.
    pub(crate) fn shadow(&self, caller: &Caller, policy: &Policy, options: ShadowOptions) -> Result<Trial> {
        let (identity, view, mut absent) =
            (Identity::of(&Sketcher::new(policy)?), self.view()?, options.sources.clone());
        let mut rows = view.living();
        while let Some(source) = absent.first() {
            let (_, row) = rows.next().ok_or_else(|| Error::not_found("document from the source", source))??;
            absent.retain(|source| *source != row.document.source);
        }
        self.decide(caller, "policy shadow", &policy.policy, move |view, _| begin(view, identity, options))?;
        self.chores.wake();
        self.trial(&policy.policy)
    }

    /// A policy that is or was on trial, with its progress or its comparison.
    pub(crate) fn trial(&self, name: &str) -> Result<Trial> {
        let view = self.view()?;
        let mut trial = find(&view, name)?;
        trial.progress = view.head.shadows.get(name).filter(|_| trial.state == TrialState::Building).map(|index| {
            Progress { scanned: index.documents, total: view.head.documents, failure: self.chores.failure() }
        });
        Ok(Trial { review: self.rates_of(&trial.policy_digest)?, ..trial })
    }

    /// Every policy that has been on trial, oldest first.
    pub(crate) fn trials(&self) -> Result<Vec<Trial>> {
        let trials = self.view()?.all::<tables::Trials>()?.into_iter().map(|(name, _)| self.trial(&name));
        let mut trials = trials.collect::<Result<Vec<_>>>()?;
        trials.sort_by_key(|trial| trial.created_at);
        Ok(trials)
    }

    /// Hands over the documents that the shadow newly keeps or drops, each with its fate under the shadow.
    pub(crate) fn trial_changes(&self, name: &str, mut each: impl FnMut(Member) -> Result<()>) -> Result<()> {
        let view = self.view()?;
        let comparison = find(&view, name)?.comparison.ok_or_else(|| unfinished(name))?;
        let (row, membership) = self.membership(&view, &comparison.snapshot)?;
        for doc in view.get::<tables::Changes>(&row.id)?.unwrap_or_default().iter().map(DocId) {
            let Some(part) = membership.part(doc) else { continue };
            each(snapshot::member(&view, row.id, doc, view.document(doc)?.document, part)?)?;
        }
        Ok(())
    }

    /// Attaches a note or a training run's figures to a trial.
    pub(crate) fn add_note(&self, caller: &Caller, name: &str, NewNote { text, results }: NewNote) -> Result<Trial> {
        if text.trim().is_empty() && results.is_empty() {
            return Err(Error::Invalid("a note needs a text or a result".into()));
        }
        let note = Note { text, results, by: caller.name.clone(), at: crate::now() };
        self.decide(caller, "policy note", name, |view, name| {
            let mut trial = find(view, name)?;
            trial.notes.push(note);
            save(view, &trial);
            Ok(())
        })?;
        self.trial(name)
    }

    /// Makes a compared shadow the live index in one commit, and frees the old one.
    pub(crate) fn promote(&self, caller: &Caller, name: &str) -> Result<Trial> {
        let (crew, _turn) = (&self.crew, self.crew.core.turn.lock());
        // A refusal is logged like any other, but is not worth catching up for.
        let level = require_compared(&self.view()?, name).is_ok().then(|| crew.draw_level(name)).transpose()?;
        fail::fail_point!("before-promotion");
        self.decide(caller, "policy promote", name, |view, name| {
            let trial = require_compared(view, name)?;
            view.swap_shadow(name)?;
            if view.head.index.documents < view.head.documents {
                return Err(unfinished(name));
            }
            view.head.shadows.remove(name);
            save(view, &Trial { state: TrialState::Promoted, ..trial });
            evals::taint_again(view)
        })?;
        drop(level);
        fail::fail_point!("after-promotion");
        crew.free_unused_indexes().and_then(|()| self.trial(name))
    }

    /// Frees a shadow's index. Its comparison, notes and snapshot stay.
    pub(crate) fn discard(&self, caller: &Caller, name: &str) -> Result<Trial> {
        let core = &self.crew.core;
        let (_turn, reindexing) = (core.turn.lock(), core.reindexing.lock());
        self.decide(caller, "policy discard", name, |view, name| {
            view.head.shadows.remove(name).ok_or_else(|| Error::not_found("shadow of the policy", name))?;
            let trial = Trial { state: TrialState::Discarded, ..find(view, name)? };
            save(view, &trial);
            Ok(())
        })?;
        drop(reindexing);
        self.chores.wake();
        self.crew.free_unused_indexes().and_then(|()| self.trial(name))
    }
}

fn unfinished(name: &str) -> Error {
    Error::Denied(format!("the comparison of '{name}' is unfinished; `dedupd policy shadow FILE` waits for it"))
}

fn begin(view: &mut View, identity: Identity, options: ShadowOptions) -> Result<()> {
    let (name, policy_digest) = (identity.policy.policy.clone(), identity.policy.digest());
    options.plan(view, &identity.policy)?;
    if name == view.require::<tables::Identities>(&view.index())?.policy.policy {
        let advice = "verdicts and manifests name their policy, so give this one its own name under \"policy\"";
        return Err(Error::Conflict(format!("the live policy is named '{name}'; {advice}")));
    }
    let known =
        view.get::<tables::Trials>(&name)?.map(parse).transpose()?.filter(|known| known.policy_digest == policy_digest);
    if let Some(shadow) = view.head.shadows.get(&name) {
        if known.is_none() || view.require::<tables::Identities>(&shadow.id)?.sketcher != identity.sketcher {
            let advice = format!("give this policy another name, or run `dedupd policy discard {name}`");
            return Err(Error::Conflict(format!("'{name}' is on trial with other settings; {advice}")));
        }
    } else {
        if view.head.shadows.len() >= MOST_SHADOWS {
            return Err(Error::Conflict(format!(
                "the limit of {MOST_SHADOWS} shadows is reached; run `dedupd policy discard NAME`"
            )));
        }
        let used = view.all::<tables::Identities>()?;
        let id = (0..IndexId::OF_IDS.0)
            .map(IndexId)
            .find(|id| used.iter().all(|(used, _)| used != id))
            .ok_or(Error::Crashed)?;
        view.put::<tables::Identities>(&id, &identity);
        view.head.shadows.insert(name.clone(), IndexHead { id, born: view.head.commit, ..IndexHead::default() });
    }
    let (created_at, notes) = known.map_or_else(|| (crate::now(), Vec::new()), |known| (known.created_at, known.notes));
    let (state, (progress, comparison, sample, review)) = (TrialState::Building, Default::default());
    save(view, &Trial { name, policy_digest, state, created_at, options, progress, comparison, sample, review, notes });
    Ok(())
}

fn require_compared(view: &View, name: &str) -> Result<Trial> {
    let (trial, live) = (find(view, name)?, view.require::<tables::Identities>(&view.index())?.policy);
    let again = "run `dedupd policy shadow FILE` again";
    match (trial.state, &trial.comparison) {
        (TrialState::Promoted | TrialState::Discarded, _) if live.policy == name => {
            Err(Error::Denied(format!("'{name}' is the live policy already")))
        }
        (TrialState::Promoted | TrialState::Discarded, _) => {
            Err(Error::Denied(format!("'{name}' has no index any more; {again}")))
        }
        (TrialState::Compared, Some(comparison)) if comparison.live_policy_digest == live.digest() => Ok(trial),
        (TrialState::Compared, _) => {
            Err(Error::Denied(format!("'{name}' was compared with a policy that is no longer live; {again}")))
        }
        (TrialState::Building, _) => Err(unfinished(name)),
    }
}
