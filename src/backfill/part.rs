//! `part`: the ordinary engine, in a store of its own, on the records of some whole components.

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::parcel::{Checksum, Parcel, schema_path};
use super::spool::{Packed, Reader};
use super::work::{Step, Work};
use crate::engine::{Config, Engine, Job, Mode, Pending, Tally};
use crate::error::{Error, IoContext, Result};
use crate::evals::Pack;
use crate::gate::Caller;
use crate::input::{CHUNK_BYTES, Chunk};
use crate::policy::{Limits, Policy};
use crate::record::FieldReport;
use crate::snapshot::{Column, Counts, FreezeOptions, Metrics, Piece};
use crate::store::{Access, SnapshotState};

pub const ENTRIES: &str = "entries";
pub const UNITS: &str = "units";
/// Each frame's number is its document's unit, in these two.
pub const MEMBERS: &str = "members";
pub const RECORDS: &str = "records";

const SNAPSHOT: &str = "part";

#[derive(Serialize, Deserialize)]
pub struct PartReceipt {
    pub received: Checksum,
    pub ingest: Tally,
    pub fields: FieldReport,
    pub counts: Counts,
    pub metrics: Metrics,
    pub columns: Vec<(String, Column)>,
}

/// Gathers records into chunks for the engine, and counts what comes of them.
struct Feed<'a> {
    engine: &'a Engine,
    job: Arc<Job>,
    work: &'a Path,
    /// The schemas that have been read from the work folder, by digest.
    schemas: HashMap<u64, String>,
    /// The chunk that is being filled, its lines, and the row that would come next.
    open: Option<(Chunk, Vec<u8>, u64)>,
    pending: VecDeque<Pending>,
    tally: Tally,
    fields: FieldReport,
}

/// A new store in `scratch`.
pub fn engine_with(policy: &Policy, pack: Option<Pack>, scratch: &Path, config: &Config) -> Result<Engine> {
    let config = Config { policy: Some(policy.clone()), is_temporary: true, ..config.clone() };
    let engine = Engine::try_open(scratch, Access::Create, &config)?;
    let engine = engine.ok_or_else(|| Error::Conflict(format!("{} is in use; name another", scratch.display())))?;
    pack.map_or(Ok(()), |pack| engine.install_pack(pack)).map(|()| engine)
}

impl Work {
    /// `records` are frames of the readers' files, in order of number. `scratch` is an empty folder on a local disk.
    pub fn part(&self, part: u32, records: impl BufRead, scratch: &Path, config: &Config) -> Result<()> {
        let job = &self.plan.job;
        self.attempt(Step::Part, part, |draft| {
            let engine = engine_with(&job.policy, job.pack()?, scratch, config)?;
            let ingest = Job { options: job.records.clone(), verdicts: false, ..Job::new(Mode::Ingest) };
            let mut feed = Feed::new(&engine, ingest, &self.folder);
            let (received, groups) = feed.all(Reader::new("the part's input", records))?;

            // Limits, and whether a field is misspelt, are judged on the whole job.
            let fields = job.freezing.group_by.iter().enumerate().filter(|(place, _)| groups >> place & 1 == 1);
            let group_by: Vec<_> = fields.map(|(_, field)| field.clone()).collect();
            let options = FreezeOptions { group_by, limits: Limits::lifted(), ..job.freezing.clone() };
            let manifest = engine.freeze(&Caller::owner(), SNAPSHOT, &options)?;
            if manifest.state != SnapshotState::Ready {
                return Err(Error::Conflict(manifest.reasons.join(" ")));
            }
            hand_over(&engine, job.export.with_cluster, draft)?;
            let columns = engine.columns(SNAPSHOT, job.export.with_cluster)?;
            Ok(PartReceipt {
                received,
                ingest: feed.tally,
                fields: feed.fields,
                counts: manifest.counts,
                metrics: manifest.metrics,
                columns,
            })
        })
    }
}

fn hand_over(engine: &Engine, with_cluster: bool, draft: &Path) -> Result<()> {
    let create = |name| Packed::packed(&draft.join(name));
    let mut files = [create(ENTRIES)?, create(UNITS)?, create(MEMBERS)?, create(RECORDS)?];
    let [entries, units, members, records] = &mut files;
    engine.portion(SNAPSHOT, with_cluster, |piece| match piece {
        Piece::Candidate(entry, member) => {
            members.put(entry.unit.0.into(), &serde_json::to_vec(member).map_err(io::Error::from).at(MEMBERS)?)?;
            entries.put_value(&entry)
        }
        Piece::Unit(unit) => units.put_value(&unit),
        Piece::Record(unit, record) => records.put(unit.0.into(), record),
    })?;
    files.into_iter().try_for_each(Packed::finish)
}

impl<'a> Feed<'a> {
    fn new(engine: &'a Engine, job: Job, work: &'a Path) -> Self {
        Self {
            engine,
            job: job.into(),
            work,
            schemas: HashMap::new(),
            open: None,
            pending: VecDeque::new(),
            tally: Tally::default(),
            fields: FieldReport::default(),
        }
    }

    /// Returns their checksum, and a bit for each `--group-by` field that some record has a value for.
    fn all(&mut self, mut records: Reader<impl BufRead>) -> Result<(Checksum, u64)> {
        let (mut received, mut groups, mut previous) = (Checksum::default(), 0, None);
        while let Some((number, bytes)) = records.frame()? {
            if previous.replace(number) >= Some(number) {
                return Err(Error::Invalid("the part's records are out of order; sort them by number".into()));
            }
            let (parcel, record) = Parcel::open(bytes)?;
            received.add(number, bytes);
            groups |= parcel.groups;
            self.add(&parcel, &record)?;
        }
        self.submit(0).map(|()| (received, groups))
    }

    fn add(&mut self, &Parcel { input, row, schema, .. }: &Parcel, record: &[u8]) -> Result<()> {
        // The rows that went to other parts become blank lines, so that these keep their numbers.
        const MOST_BLANKS: u64 = 32;
        const MOST_PENDING: usize = 1024;
        let fits = |(chunk, lines, next): &(Chunk, Vec<u8>, u64)| {
            chunk.input == input && lines.len() < CHUNK_BYTES && (*next..=next + MOST_BLANKS).contains(&row)
        };
        if !self.open.as_ref().is_some_and(fits) {
            self.submit(MOST_PENDING)?;
            let schema = schema.map(|digest| self.schema(digest)).transpose()?;
            self.open = Some((Chunk { schema, ..Chunk::new(input, row, "") }, Vec::new(), row));
        }
        let (_, lines, next) = self.open.as_mut().expect("a chunk is open");
        lines.resize(lines.len() + (row - std::mem::replace(next, row + 1)) as usize, b'\n');
        lines.extend_from_slice(record);
        lines.push(b'\n');
        Ok(())
    }

    fn schema(&mut self, digest: u64) -> Result<String> {
        if !self.schemas.contains_key(&digest) {
            let path = schema_path(self.work, digest);
            self.schemas.insert(digest, std::fs::read_to_string(&path).at(path.display())?);
        }
        Ok(self.schemas[&digest].clone())
    }

    /// Hands over the open chunk, and waits until no more than `most_pending` are unanswered.
    fn submit(&mut self, most_pending: usize) -> Result<()> {
        if let Some((chunk, lines, _)) = self.open.take() {
            self.pending.push_back(self.engine.submit(&self.job, Chunk { lines: lines.into(), ..chunk }));
        }
        for pending in self.pending.drain(..self.pending.len().saturating_sub(most_pending)) {
            let outcome = pending.wait()?;
            self.tally += outcome.tally;
            self.fields.add(&outcome.fields);
        }
        Ok(())
    }
}
