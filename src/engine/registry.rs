//! Adding, approving and retiring evaluation sets, and waiting for their scans.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Engine, Progress, scanner};
use crate::error::{Error, Result, check_name};
use crate::evals::{self, Draft, MemberFields, Pack, SetOptions};
use crate::gate::{self, Caller, Impact};
use crate::ids::Fence;
use crate::input::Chunk;
use crate::store::{EvalSet, tables};

/// What came of adding an evaluation set.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    #[serde(flatten)]
    pub(crate) eval: EvalSet,
    /// False if the set was registered with these members already.
    pub added: bool,
    /// The fence after this call.
    pub fence: Fence,
    /// Members that are found only if they are not edited.
    pub verbatim_only: Vec<String>,
    /// Members that are too short to be found inside a longer document.
    pub unfindable: Vec<String>,
}

impl Engine {
    /// Registers the members in `chunks` whole or not at all, advances the fence, and starts the scan.
    pub fn add_eval(
        &self,
        caller: &Caller,
        name: &str,
        (options, fields): (SetOptions, MemberFields),
        chunks: impl IntoIterator<Item = Result<Chunk>>,
    ) -> Result<Registration> {
        check_name("set", name)?;
        let mut draft = Draft::new(options.rule, fields);
        for chunk in chunks {
            let chunk = chunk?;
            for (row, line) in chunk.rows() {
                let pushed = chunk.refusal.clone().map_or_else(|| draft.push(line, || chunk.place(row)), Err);
                pushed.map_err(|cause| {
                    Error::Invalid(format!("{}:{row}: {cause}. The set was not added", chunk.input))
                })?;
            }
        }
        let (prints, owned_name) = (draft.finish()?, name.to_owned());
        let entry = (caller.name.clone(), "eval add", name.to_owned());
        let registration = self.crew.writer.change(move |view| {
            let (eval, added) = evals::add(view, &owned_name, &options, &prints)?;
            if added {
                gate::log(view, entry, None);
            }
            Ok(Registration {
                eval,
                added,
                fence: view.head.fence,
                verbatim_only: prints.verbatim_only,
                unfindable: prints.unfindable,
            })
        })?;
        self.scanner.wake();
        Ok(registration)
    }

    /// Every version of every set, retired ones included, oldest first.
    pub(crate) fn evals(&self) -> Result<Vec<EvalSet>> {
        Ok(self.view()?.all::<tables::Sets>()?.into_iter().map(|(_, set)| set).collect())
    }

    /// The fingerprints of the sets with these names, or of all public ones if none is named.
    pub(crate) fn pack(&self, names: &[String]) -> Result<Pack> {
        Pack::of(&self.view()?, names)
    }

    /// Gives a new store a pack's sets and fence.
    pub(crate) fn install_pack(&self, pack: Pack) -> Result<()> {
        self.crew.writer.change(move |view| pack.install(view))
    }

    /// Stops protecting every version of a set, or one `NAME@VERSION`, and advances the fence.
    pub(crate) fn retire_eval(&self, caller: &Caller, name: &str) -> Result<Vec<EvalSet>> {
        self.decide(caller, "eval retire", name, evals::retire)
    }

    /// Lets snapshots keep these documents, named by id or key, despite this set. Returns their keys.
    pub(crate) fn approve(
        &self,
        caller: &Caller,
        name: &str,
        documents: Vec<String>,
        reason: String,
    ) -> Result<Vec<String>> {
        let (subject, name, by) = (format!("{name}: {}", documents.join(", ")), name.to_owned(), caller.name.clone());
        self.decide(caller, "eval approve", &subject, move |view, _| {
            evals::approve(view, &name, &documents, &reason, &by)
        })
    }

    /// What a set's leaks reach. It lists up to `most_leaks` of them.
    pub(crate) fn impact(&self, name: &str, most_leaks: usize) -> Result<Impact> {
        gate::impact(&self.view()?, name, most_leaks)
    }

    /// Waits until the scan ends, fails or has taken `timeout`. Returns its progress if it has not ended.
    pub(crate) fn wait_for_scan(&self, timeout: Duration) -> Result<Option<Progress>> {
        let start = Instant::now();
        self.scanner.wake();
        loop {
            match scanner::progress(&self.view()?, self.scanner.failure()) {
                Some(scan) if scan.failure.is_none() && start.elapsed() < timeout => {
                    self.crew.core.require_running()?;
                    std::thread::sleep(Duration::from_millis(10));
                }
                progress => return Ok(progress),
            }
        }
    }
}
