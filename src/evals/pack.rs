//! A pack: chosen sets' fingerprints in one file, so that any machine can check without the store.
//!
//! The file is a line that names its version, the pack in postcard, and the SHA-256 of those two.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Print;
use super::registry::{put_set, versions};
use crate::error::{Error, IoContext, Result};
use crate::ids::{Fence, SetId};
use crate::store::{EvalSet, MemberExtra, MemberPrint, SetAccess, View, tables};
use crate::{files, text};

const KIND: &str = "dedupd pack ";
const HEADING: &str = "dedupd pack 2\n";
const AGAIN: &str = "make it again with `dedupd eval pack`";

#[derive(Serialize, Deserialize)]
pub struct Pack {
    /// The store's fence, or else the last one before a set that is left out: no higher one would be true.
    pub fence: Fence,
    pub store_fence: Fence,
    /// How many active sets are left out.
    pub omitted: u32,
    /// A retired version has only what `derivedFrom` needs to name its members.
    sets: Vec<(EvalSet, Vec<Print>)>,
}

impl Pack {
    /// Of the sets with these names, or of all public ones if none is named. Fingerprints can be turned back into
    /// text, so a hidden set is denied unless `reveals_hidden`.
    pub(crate) fn of(view: &View, names: &[String], reveals_hidden: bool) -> Result<Self> {
        let mut named = Vec::new();
        for name in names {
            let versions = versions(view, name)?;
            if versions.iter().all(|(_, set)| set.retired_at.is_some()) {
                return Err(Error::Conflict(format!("'{name}' is retired; leave it out, or add it again")));
            }
            named.extend(versions.into_iter().map(|(id, _)| id));
        }
        let mut pack = Self { fence: view.head.fence, store_fence: view.head.fence, omitted: 0, sets: Vec::new() };
        for (id, set) in view.all::<tables::Sets>()? {
            let is_active = set.retired_at.is_none();
            if named.contains(&id) || names.is_empty() && set.access == SetAccess::Public {
                let may_reveal = reveals_hidden || set.access == SetAccess::Public;
                if is_active && !may_reveal {
                    return Err(Error::Conflict(format!(
                        "'{}' is hidden, and its text can be recovered from a pack; give --reveal-hidden if all who \
                         can read the file may know the set",
                        set.name
                    )));
                }
                let mut prints = Print::of_set(view, &id)?.collect::<Result<Vec<_>>>()?;
                for (print, number) in prints.iter_mut().zip(0..) {
                    if is_active {
                        print.likenesses = view.get::<tables::Likenesses>(&(id, number))?.unwrap_or_default();
                    } else {
                        let exact = if may_reveal { print.member.exact.clone() } else { Vec::new() };
                        let id = print.member.id.clone();
                        print.member = MemberPrint { id, exact, parts: Vec::new(), probes: Vec::new() };
                        print.extra = MemberExtra::default();
                    }
                }
                pack.sets.push((set, prints));
            } else if is_active {
                pack.omitted += 1;
                pack.fence = pack.fence.min(Fence(set.fence_sequence.0 - 1));
            }
        }
        if pack.sets().next().is_none() {
            let advice =
                "name a hidden one from `dedupd eval list` and give --reveal-hidden, or add one with `dedupd eval add`";
            return Err(Error::Conflict(format!("there is no public set to pack; {advice}")));
        }
        Ok(pack)
    }

    /// The sets that it protects.
    pub fn sets(&self) -> impl Iterator<Item = &EvalSet> {
        self.sets.iter().map(|(set, _)| set).filter(|set| set.retired_at.is_none())
    }

    /// What a clean verdict from it means, in a sentence or two.
    pub fn claim(&self) -> String {
        let Self { fence, store_fence, omitted, .. } = self;
        let sets = self.sets().map(|set| set.label()).collect::<Vec<_>>().join(", ");
        let holds = format!("The pack holds {sets}, at fence {fence}.");
        match omitted {
            0 => holds,
            _ => format!("{holds} It leaves out {omitted} of the sets that its store had at fence {store_fence}."),
        }
    }

    /// Makes its sets the registry of a new store.
    pub(crate) fn install(&self, view: &mut View) -> Result<()> {
        if view.head.documents > 0 || !view.all::<tables::Sets>()?.is_empty() {
            return Err(Error::Conflict("a pack goes only into a new store; open an empty folder".into()));
        }
        for ((set, prints), id) in self.sets.iter().zip(0..) {
            put_set(view, SetId(id), set, prints);
        }
        view.head.fence = self.fence;
        view.head.note_if_scanned();
        Ok(())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = postcard::to_extend(self, Vec::from(HEADING)).expect("a vector takes any write");
        bytes.extend(Sha256::digest(&bytes));
        bytes
    }

    /// `label` names it in errors.
    pub fn from_reader(label: &str, mut reader: impl Read) -> Result<Self> {
        let invalid = |cause: &str| Error::Invalid(format!("{label} {cause}; {AGAIN}"));
        // The heading comes first, so that a corpus given by mistake is not read into memory.
        let mut bytes = Vec::new();
        reader.by_ref().take(HEADING.len() as u64).read_to_end(&mut bytes).at(label)?;
        if !HEADING.as_bytes().starts_with(&bytes) {
            let is_a_pack = bytes.starts_with(KIND.as_bytes());
            return Err(invalid(if is_a_pack { "is a pack of another version" } else { "is not a pack" }));
        }
        reader.read_to_end(&mut bytes).at(label)?;
        let intact = bytes.split_last_chunk::<32>().filter(|(body, sum)| Sha256::digest(body)[..] == sum[..]);
        let pack = intact.and_then(|(body, _)| postcard::from_bytes::<Self>(body.get(HEADING.len()..)?).ok());
        let pack = pack.ok_or_else(|| invalid("is damaged or cut short"))?;
        if let Some(set) = pack.sets().find(|set| set.normalizer != text::digest()) {
            return Err(Error::NormaliserChanged {
                what: format!("the set '{}' in {label}", set.name),
                stored: set.normalizer.clone(),
                running: text::digest(),
                advice: "add the set with this dedupd, and pack it again",
            });
        }
        Ok(pack)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::from_reader(&path.display().to_string(), File::open(path).at(path.display())?)
    }

    /// The file appears whole, and only its owner can read it.
    pub fn write(&self, path: &Path) -> Result<()> {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(Error::Conflict(format!("{} is not a plain file; give --out a file's name", path.display())));
        }
        files::replace(&std::path::absolute(path).at(path.display())?, &self.to_bytes())
    }
}
