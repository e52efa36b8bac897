//! `decide`: what only the whole job can say. It reads a few dozen bytes for each document, and no text.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use roaring::RoaringBitmap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::keys::{KeysReceipt, REJECTIONS_SHOWN};
use super::parcel::Checksum;
use super::part::{ENTRIES, PartReceipt, UNITS};
use super::spool::{self, Packed};
use super::work::{DECISION, Step, Work, write_json};
use crate::engine::{Rejection, Tally};
use crate::error::{Error, IoContext, Result};
use crate::ids::DocId;
use crate::record::FieldReport;
use crate::snapshot::{
    self, BySplit, Column, Entry, Manifest, Metrics, Retention, Sorter, Unit, neediest, no_value_for, share,
};
use crate::store::{Part, SnapshotState, Split};

const SPLITS: &str = "splits";

/// What a job comes to.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conclusion {
    pub manifest: Manifest,
    pub ingest: Tally,
    pub fields: FieldReport,
    pub skipped_files: u64,
    pub skipped_records: u64,
    /// The first few.
    pub rejections: Vec<Rejection>,
    /// The most records that one part had.
    pub largest_part: u64,
    pub columns: Vec<(String, Column)>,
}

/// Where and how much the driver may sort.
#[derive(Clone, Copy)]
struct Room<'a> {
    scratch: &'a Path,
    memory: usize,
}

impl<'a> Room<'a> {
    fn sorter<T: Ord + Clone + Serialize + DeserializeOwned>(self) -> Sorter<'a, T> {
        static NEVER_STOPPING: AtomicBool = AtomicBool::new(false);
        Sorter::with_capacity(self.scratch, &NEVER_STOPPING, self.memory / 4 / size_of::<T>())
    }
}

impl Conclusion {
    pub(super) fn blocked(mut self, reasons: impl IntoIterator<Item = String>) -> Self {
        self.manifest.reasons.extend(reasons);
        self.manifest.state = SnapshotState::Blocked;
        self
    }
}

impl Work {
    /// Its manifest is `BUILDING` if the parts may be written, and otherwise `BLOCKED`.
    pub fn decide(&self, scratch: &Path, memory: usize) -> Result<Conclusion> {
        let mut whole = Conclusion {
            manifest: Manifest { state: SnapshotState::Building, ..self.plan.manifest.clone() },
            ingest: Tally::default(),
            fields: FieldReport::default(),
            skipped_files: self.plan.skipped_files,
            skipped_records: 0,
            rejections: Vec::new(),
            largest_part: 0,
            columns: Vec::new(),
        };
        let readers: Vec<KeysReceipt> = match self.receipts(Step::Keys)? {
            Ok(receipts) => receipts,
            Err(reasons) => return Ok(whole.blocked(reasons)),
        };
        let (mut sent, mut groups) = (Checksum::default(), 0);
        for reader in readers {
            (sent, groups) = (sent.and(reader.sent), groups | reader.groups);
            whole.ingest += Tally { read: reader.rejected, rejected: reader.rejected, ..Tally::default() };
            whole.skipped_records += reader.skipped_records;
            whole.rejections.extend(reader.rejections);
            whole.rejections.truncate(REJECTIONS_SHOWN);
        }
        if sent.records == 0 {
            return Ok(whole.blocked(["No record could be read. See why with --rejects FILE.".into()]));
        }
        if let Some((_, field)) = (0..).zip(&self.plan.job.freezing.group_by).find(|(at, _)| groups >> at & 1 == 0) {
            return Ok(whole.blocked([format!("The freeze failed: {}.", no_value_for(field))]));
        }
        let parts: Vec<PartReceipt> = match self.receipts(Step::Part)? {
            Ok(receipts) => receipts,
            Err(reasons) => return Ok(whole.blocked(reasons)),
        };
        let received = parts.iter().fold(Checksum::default(), |sum, part| sum.and(part.received));
        if received != sent {
            return Ok(whole.blocked([format!(
                "The {} records that the parts got are not the {} that were read. Run the job in a new work folder.",
                received.records, sent.records
            )]));
        }
        for part in &parts {
            whole.ingest += part.ingest;
            whole.fields.add(&part.fields);
            whole.largest_part = whole.largest_part.max(part.received.records);
            snapshot::unite_columns(&mut whole.columns, &part.columns);
        }

        let (room, manifest) = (Room { scratch, memory }, &mut whole.manifest);
        let splits = self.deal(room)?;
        manifest.metrics = sum_of(&parts);
        self.recount(manifest, &splits, room)?;
        manifest.apply_limits();
        if !manifest.reasons.is_empty() {
            return Ok(whole.blocked([]));
        }
        (0..).zip(&splits).try_for_each(|(part, splits)| self.save_splits(part, splits))?;
        write_json(&self.folder.join(DECISION), &whole).map(|()| whole)
    }

    /// Each part's units by split. They are dealt as one freeze would, so the shares hold however small the parts are.
    fn deal(&self, room: Room) -> Result<Vec<BySplit>> {
        let (mut units, mut splits) = (room.sorter(), Vec::new());
        for part in 0..self.plan.job.parts {
            splits.push(BySplit::default());
            let mut file = spool::open(&self.result(Step::Part, part).join(UNITS))?;
            while let Some(unit) = file.value::<Unit>()? {
                units.push((unit, part))?;
            }
        }
        let mut sizes = [0; 3];
        for unit in units.sorted()? {
            let (unit, part) = unit?;
            let dealt = self.plan.manifest.plan.splitting.shares.map(|shares| {
                let place = neediest(shares, &sizes, &sizes, unit.kept);
                sizes[place] += unit.kept;
                Split::ALL[place]
            });
            splits[part as usize].insert(dealt.unwrap_or(unit.split), unit.root);
        }
        Ok(splits)
    }

    /// The counts, the digests and the clusters that cross splits, from the finished membership.
    fn recount(&self, manifest: &mut Manifest, splits: &[BySplit], room: Room) -> Result<()> {
        let (mut entries, mut clusters) = (room.sorter(), room.sorter());
        for (part, splits) in (0..).zip(splits) {
            let mut file = spool::open(&self.result(Step::Part, part).join(ENTRIES))?;
            while let Some(mut entry) = file.value::<Entry>()? {
                if let Part::Kept(split) = &mut entry.part {
                    *split = split_of(splits, entry.unit)?;
                    clusters.push((entry.cluster, *split, part))?;
                }
                entries.push(entry)?;
            }
        }
        let mut tally = snapshot::Tally::default();
        for entry in entries.sorted()? {
            let Entry { key, part, keeper, tokens, .. } = entry?;
            tally.add(key, part, keeper, 1, tokens);
        }
        let quarantined_tokens = tally.quarantined_tokens;
        (manifest.counts, manifest.candidates_digest, manifest.members_digest) = tally.finish();
        manifest.metrics.quarantined_token_share = share(quarantined_tokens, manifest.counts.tokens);

        let (mut previous, mut counted, mut is_torn) = (None, None, false);
        for kept in clusters.sorted()? {
            let kept @ (cluster, split, part) = kept?;
            if let Some((_, other_split, other_part)) = previous.replace(kept).filter(|other| other.0 == cluster) {
                let crosses = split != other_split && counted.replace(cluster) != Some(cluster);
                manifest.metrics.cross_split_clusters += u64::from(crosses);
                is_torn |= part != other_part;
            }
        }
        let torn = "Copies of one text went to different parts. Send records that share a key to one part.";
        manifest.reasons.extend(is_torn.then(|| torn.into()));
        Ok(())
    }

    fn splits_file(&self, part: u32) -> PathBuf {
        self.result(Step::Part, part).with_extension(SPLITS)
    }

    fn save_splits(&self, part: u32, splits: &BySplit) -> Result<()> {
        let (path, mut bytes) = (self.splits_file(part), Vec::new());
        let draft = path.with_extension(crate::gate::random_hex::<8>()?);
        let mut file = Packed::packed(&draft)?;
        for split in Split::ALL {
            bytes.clear();
            splits.of(split).serialize_into(&mut bytes).at(path.display())?;
            file.put(0, &bytes)?;
        }
        file.finish().and_then(|()| std::fs::rename(draft, &path).at(path.display()))
    }

    pub(super) fn splits(&self, part: u32) -> Result<BySplit> {
        let path = self.splits_file(part);
        let (mut file, mut splits, mut order) = (spool::open(&path)?, BySplit::default(), Split::ALL.into_iter());
        while let Some(((_, bytes), split)) = file.frame()?.zip(order.next()) {
            let units = RoaringBitmap::deserialize_from(bytes).at(path.display())?;
            units.iter().for_each(|unit| splits.insert(split, DocId(unit)));
        }
        Ok(splits)
    }
}

pub fn split_of(splits: &BySplit, unit: DocId) -> Result<Split> {
    let undealt = || Error::Conflict("a part's files disagree; run the job in a new work folder".into());
    splits.splits(unit).next().ok_or_else(undealt)
}

/// The metrics that add up over parts.
fn sum_of(parts: &[PartReceipt]) -> Metrics {
    let sum = |figure: fn(&Metrics) -> u64| parts.iter().map(|part| figure(&part.metrics)).sum();
    let mean = |rate: fn(&Metrics) -> f64, of: fn(&PartReceipt) -> u64| {
        let amounts = parts.iter().map(|part| (rate(&part.metrics) * of(part) as f64).round() as u64);
        share(amounts.sum(), parts.iter().map(of).sum())
    };
    Metrics {
        exact_duplicate_token_share: mean(|own| own.exact_duplicate_token_share, |part| part.counts.tokens),
        near_edges: sum(|own| own.near_edges),
        clusters: sum(|own| own.clusters),
        largest_unit: parts.iter().map(|part| part.metrics.largest_unit).max().unwrap_or(0),
        full_buckets: sum(|own| own.full_buckets),
        benchmark_overlap: snapshot::BenchmarkOverlap {
            exact_found: sum(|own| own.benchmark_overlap.exact_found),
            near_found: sum(|own| own.benchmark_overlap.near_found),
            exact_remaining: sum(|own| own.benchmark_overlap.exact_remaining),
            near_remaining: sum(|own| own.benchmark_overlap.near_remaining),
            unapproved_remaining: sum(|own| own.benchmark_overlap.unapproved_remaining),
        },
        unknown_provenance_rate: mean(|own| own.unknown_provenance_rate, |part| part.counts.candidates),
        retention_by_language: retention(parts.iter().flat_map(|part| &part.metrics.retention_by_language)),
        ..Metrics::default()
    }
}

fn retention<'a>(rows: impl Iterator<Item = &'a Retention>) -> Vec<Retention> {
    let mut found = BTreeMap::<_, (f64, f64, u64)>::new();
    for row in rows {
        let (documents, kept, examined) = found.entry((row.language.as_str(), row.basis)).or_default();
        *documents += row.documents as f64;
        *kept += row.documents as f64 * row.retention;
        *examined += row.examined;
    }
    Retention::table(found)
}
