//! Adding, packing and retiring evaluation sets, ruling on their matches, and waiting for their scans.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Engine, Progress, scanner};
use crate::error::{Result, check_name};
use crate::evals::{self, Draft, FieldUse, MemberFields, Pack, Protection, Ruling, SelfTest, SetOptions};
use crate::gate::{self, Caller, Impact};
use crate::ids::Fence;
use crate::input::Chunk;
use crate::store::{EvalSet, SetAccess, tables};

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
    /// Members that are unprotected, because the self-test missed them in some rendering. None is ever called clean.
    pub unfindable: Vec<String>,
    /// The role that each field was given.
    pub(crate) fields: Vec<FieldUse>,
    /// How many members were found when each was looked for.
    pub(crate) self_test: SelfTest,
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
            draft.read(&chunk?)?;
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
                verbatim_only: prints.with(Protection::VerbatimOnly, options.rule),
                unfindable: prints.with(Protection::Unfindable, options.rule),
                fields: prints.fields,
                self_test: prints.self_test,
            })
        })?;
        self.scanner.wake();
        Ok(registration)
    }

    /// Every version of every set, retired ones included, oldest first.
    pub(crate) fn evals(&self) -> Result<Vec<EvalSet>> {
        Ok(self.view()?.all::<tables::Sets>()?.into_iter().map(|(_, set)| set).collect())
    }

    /// The fingerprints of the sets with these names, or of all public ones if none is named. Packing a hidden set
    /// needs `reveals_hidden`, and is logged before anything is handed over.
    pub(crate) fn pack(&self, caller: &Caller, names: &[String], reveals_hidden: bool) -> Result<Pack> {
        let pack = Pack::of(&self.view()?, names, reveals_hidden)?;
        let hidden: Vec<_> = pack.sets().filter(|set| set.access == SetAccess::Hidden).map(EvalSet::label).collect();
        if !hidden.is_empty() {
            self.decide(caller, "eval pack", &format!("--reveal-hidden {}", hidden.join(", ")), |_, _| Ok(()))?;
        }
        Ok(pack)
    }

    /// Gives a new store a pack's sets and fence.
    pub(crate) fn install_pack(&self, pack: Pack) -> Result<()> {
        self.crew.writer.change(move |view| pack.install(view))
    }

    /// Stops protecting every version of a set, or one `NAME@VERSION`, and advances the fence. Waits for the scan
    /// that this starts if other sets remain.
    pub(crate) fn retire_eval(&self, caller: &Caller, name: &str) -> Result<Vec<EvalSet>> {
        let was_scanning = self.view()?.head.scan.is_some();
        let sets = self.decide(caller, "eval retire", name, evals::retire)?;
        self.wait_for_scan(if was_scanning { Duration::ZERO } else { Duration::MAX })?;
        Ok(sets)
    }

    /// Lets snapshots keep these documents despite this set. Returns their keys.
    pub(crate) fn approve(&self, caller: &Caller, ruling: Ruling) -> Result<Vec<String>> {
        let subject = format!("{}: {}", ruling.set, ruling.documents.join(", "));
        self.decide(caller, "eval approve", &subject, move |view, _| evals::approve(view, &ruling))
    }

    /// Rules that these documents' matches with this set were false. Returns their keys.
    pub(crate) fn dismiss(&self, caller: &Caller, ruling: Ruling) -> Result<Vec<String>> {
        let subject = format!("{}: {} ({})", ruling.set, ruling.documents.join(", "), ruling.reason);
        self.decide(caller, "eval dismiss", &subject, move |view, _| evals::dismiss(view, &ruling))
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
