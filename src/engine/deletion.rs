//! Deleting documents: bury them, take them out of every index, and write their segments again without them.

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Core, Crew, Engine};
use crate::error::{Error, Result};
use crate::gate::{self, AffectedSnapshot, Caller};
use crate::ids::DocId;
use crate::index::Linker;
use crate::store::{View, tables};
use crate::{evals, snapshot};

/// Documents in one commit. Ingest waits for each.
const BATCH: usize = 8192;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct DeletionRequest {
    /// The ids or keys of the documents
    #[arg(value_name = "ID", required_unless_present = "source", conflicts_with = "source")]
    pub documents: Vec<String>,
    /// Delete every document of this source
    #[arg(long)]
    pub source: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deletion {
    /// Those that an earlier call deleted are not counted, but their snapshots and models are listed.
    pub deleted: u64,
    pub freed_bytes: u64,
    /// The snapshots that kept them. Their exports leave them out from now on.
    pub snapshots: Vec<AffectedSnapshot>,
    /// The models that were trained on those snapshots.
    pub models: Vec<String>,
}

impl Engine {
    /// Returns once the records have left the disk. Doing it again finishes a delete that was interrupted.
    pub(crate) fn delete(&self, caller: &Caller, request: &DeletionRequest) -> Result<Deletion> {
        let (crew, _turn) = (&self.crew, self.crew.core.turn.lock());
        let (chosen, head) = self.view().and_then(|view| Ok((choose(&view, request)?, view.head)))?;
        let left = &chosen - &*self.view()?.deleted;
        let subject =
            request.source.as_ref().map_or_else(|| request.documents.join(", "), |source| format!("source {source}"));
        // The latest first, so that a storm of copies is gone before the document that stands for it.
        let mut docs = left.iter().rev().map(DocId).peekable();
        while docs.peek().is_some() {
            crew.core.require_running()?;
            let (batch, core): (Vec<_>, _) = (docs.by_ref().take(BATCH).collect(), crew.core.clone());
            let (_paused, _reindexing) = (crew.pause_ingest()?, crew.core.reindexing.lock());
            self.decide(caller, "delete", &subject, move |view, _| bury(&core, view, &batch))?;
        }
        fail::fail_point!("before-collection");
        let freed_bytes = crew.collect_garbage()?;
        // Index rows hold no text, so they are worth a compaction only when there are many.
        if 100 * left.len() >= u64::from(head.documents) {
            crew.core.store.compact()?;
        }
        let view = self.view()?;
        let holding = snapshot::holding(&view, &chosen)?;
        let models = gate::trained_on(&view, &Vec::from_iter(holding.iter().map(|(name, _)| name)))?;
        let snapshots = holding.into_iter().map(|(name, documents)| AffectedSnapshot { name, documents }).collect();
        Ok(Deletion { deleted: left.len(), freed_bytes, snapshots, models })
    }
}

/// Every document that the request names, or else an error.
fn choose(view: &View, DeletionRequest { documents, source }: &DeletionRequest) -> Result<RoaringBitmap> {
    let mut chosen = RoaringBitmap::new();
    if documents.is_empty() == source.is_none() {
        return Err(Error::Invalid("name either documents or a source".into()));
    }
    if let Some(source) = source {
        for row in view.scan::<tables::Documents>(&()) {
            let (doc, row) = row?;
            chosen.extend((row.document.source == *source).then_some(doc.0));
        }
        return if chosen.is_empty() { Err(Error::not_found("document from the source", source)) } else { Ok(chosen) };
    }
    for name in documents {
        let named = view.named(name)?;
        let living: Vec<_> = named.iter().filter(|(_, row)| row.tombstone.is_none()).collect();
        match living[..] {
            _ if named.is_empty() => return Err(Error::not_found("document with the id or key", name)),
            [] => chosen.extend(named.iter().map(|(doc, _)| doc.0)),
            [(doc, _)] => chosen.extend([doc.0]),
            _ => {
                let keys: Vec<_> = living.iter().take(10).map(|(_, row)| row.document.key.to_string()).collect();
                let (count, keys) = (living.len(), keys.join(" "));
                return Err(Error::Conflict(format!(
                    "{count} documents have the id '{name}', so nothing was deleted; name them by key: {keys}"
                )));
            }
        }
    }
    Ok(chosen)
}

fn bury(core: &Core, view: &mut View, docs: &[DocId]) -> Result<()> {
    let unlink = |view: &mut View| Linker::new(core.sketcher(view)?, core.memory / 4).unlink(view, docs);
    snapshot::bequeath_groups(view, docs)?;
    let holders = view.bury(docs)?;
    let needed = unlink(view)?;
    for shadow in view.head.shadows.keys().cloned().collect::<Vec<_>>() {
        view.swap_shadow(&shadow)?;
        unlink(view)?;
        view.swap_shadow(&shadow)?;
    }
    view.drop_texts(holders.into_iter().filter(|holder| !needed.contains(holder)))?;
    for &doc in docs {
        for child in evals::children(view, doc)? {
            evals::settle(view, child, &view.document(child)?.document)?;
        }
    }
    Ok(())
}

impl Crew {
    /// Removes the bytes of deleted documents from the disk, a segment a commit. Returns how many they were.
    pub fn collect_garbage(&self) -> Result<u64> {
        let mut freed = 0;
        self.outwait_checks();
        while let Some(bytes) = self.writer.change(|view| view.collect_garbage())? {
            freed += u64::from(bytes);
            self.core.require_running()?;
        }
        Ok(freed)
    }
}
