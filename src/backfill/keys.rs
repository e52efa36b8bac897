//! `keys`: reads files, and says of each record by which keys the engine could come to link it with another.
//!
//! Two keys that collide only make a component larger, so 64 bits are enough.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde::{Deserialize, Serialize};

use super::parcel::{Checksum, Parcel, schema_path};
use super::plan::{Job, changed};
use super::spool;
use super::work::{Step, Work, write_line};
use crate::engine::{Rejection, read_guarded};
use crate::error::{IoContext, Result};
use crate::ids::prefix;
use crate::index::{Subject, furniture_keys};
use crate::input::{Chunk, Sink};
use crate::policy::{Measure, Sketcher};
use crate::record::{FieldReport, Reach, Received, Record, repair_line};
use crate::snapshot::group_digests;
use crate::store::{Schema, View};
use crate::text::Analysed;

/// A record's number is its reader's, and then this many bits that count that reader's records.
pub const RECORD_BITS: u32 = 40;
pub const REJECTS: &str = "rejects.jsonl";
/// Rejections that a receipt quotes.
pub const REJECTIONS_SHOWN: usize = 10;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeysReceipt {
    pub sent: Checksum,
    pub rejected: u64,
    pub rejections: Vec<Rejection>,
    pub skipped_records: u64,
    /// A bit for each `--group-by` field that some record has a value for.
    pub groups: u64,
}

struct Keyer<'a> {
    job: &'a Job,
    work: &'a Path,
    sketcher: Sketcher,
    first_number: u64,
    records: spool::Writer<File>,
    links: Links,
    rejects: BufWriter<File>,
    receipt: KeysReceipt,
}

/// A table of `key`, `record`, `binds` and `weak`. A key joins its records only if it binds one of them, and a weak
/// key only those that other keys join to some record.
struct Links {
    file: ArrowWriter<File>,
    rows: Vec<(i64, i64, Hold)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    Binds,
    /// It matters only if it binds another record.
    Offers,
    /// It stands for a header or footer, which matters only to pages that have a near duplicate.
    Weak,
}

impl Work {
    /// Writes `keys/READER/records` and `keys/READER/links.parquet`. A file that cannot be read fails it.
    pub fn keys(&self, reader: u32) -> Result<()> {
        let job = &self.plan.job;
        self.attempt(Step::Keys, reader, |draft| {
            let mut keyer = Keyer {
                job,
                work: &self.folder,
                sketcher: Sketcher::new(&job.policy)?,
                first_number: u64::from(reader) << RECORD_BITS,
                records: spool::Writer::plain(&draft.join("records"))?,
                links: Links::create(&draft.join("links.parquet")).at(draft.display())?,
                // Always kept, since a job that is taken up again may ask for them.
                rejects: BufWriter::new(File::create_new(draft.join(REJECTS)).at(draft.display())?),
                receipt: KeysReceipt::default(),
            };
            for (input, modified) in &job.readers[reader as usize] {
                input.read(&job.files, &|_| {}, &mut keyer)?;
                if input.modified()? != *modified {
                    return Err(changed(&input.label));
                }
            }
            keyer.records.finish()?;
            keyer.links.finish().and_then(|()| keyer.rejects.into_inner()?.sync_all()).at(draft.display())?;
            Ok(keyer.receipt)
        })
    }
}

impl Sink for Keyer<'_> {
    fn chunk(&mut self, chunk: Chunk) -> io::Result<()> {
        let options = &self.job.records;
        let schema = chunk.schema.as_deref().map(|schema| self.share(schema)).transpose().map_err(io::Error::other)?;
        for (row, line) in chunk.rows() {
            let read = |line: &[u8]| {
                let received = Received::parse(line, options, || chunk.place(row))?;
                read_guarded(&received, options, &mut FieldReport::default())
            };
            let record = chunk.refusal.clone().map_or_else(|| read(line), Err);
            let repaired = if record.is_err() && chunk.refusal.is_none() { repair_line(line) } else { None };
            match repaired.as_deref().map_or(record, read) {
                Ok(record) => {
                    let number = self.first_number + self.receipt.sent.records;
                    let groups = self.link(number, &record).map_err(io::Error::other)?;
                    let parcel = Parcel::wrap(&chunk.input, row, groups, schema, line);
                    self.records.put(number, &parcel).map_err(io::Error::other)?;
                    self.receipt.sent.add(number, &parcel);
                    self.receipt.groups |= groups;
                }
                Err(reason) => {
                    self.reject(Rejection { input: chunk.input.clone(), row, reason, record: None }, line)?
                }
            }
        }
        self.links.flush_if_full()
    }

    fn skipped_record(&mut self) {
        self.receipt.skipped_records += 1;
    }
}

impl Keyer<'_> {
    /// Puts a schema where the parts find it, and returns its digest.
    fn share(&self, schema: &str) -> Result<u64> {
        let digest = Schema::new(schema).digest;
        let path = schema_path(self.work, digest);
        if !path.exists() {
            crate::files::replace(&path, schema.as_bytes())?;
        }
        Ok(digest)
    }

    /// Notes the record's keys, and returns a bit for each `--group-by` field that it has a value for.
    fn link(&mut self, number: u64, Record { document, text, envelope, example, .. }: &Record) -> Result<u64> {
        let mut add = |key: u64, hold| self.links.rows.push((key as i64, number as i64, hold));
        let first_word = |digest: &[u8]| u64::from_le_bytes(prefix(digest));
        let subject = Subject { document, example: example.as_ref(), text, analysed: &Analysed::of_text(text) };
        // Empty texts are no copies of each other, so one need only meet itself, if it is given twice.
        let content = subject.content();
        add(first_word(if content.is_empty { &document.raw_digest } else { &content.canonical.0 }), Hold::Binds);
        for key in subject.shared_keys() {
            add(key.hash, if key.reach == Reach::Part { Hold::Offers } else { Hold::Binds });
        }
        for (measure, sketch) in subject.sketches(&self.sketcher, |_| true) {
            for &band in &sketch.bands {
                add(band, Hold::Binds);
            }
            if measure == Measure::TEXT && !document.treatment.is_example {
                furniture_keys(&sketch.shingles).for_each(|key| add(key, Hold::Weak));
            }
        }
        // Unrelated records often share an id, which matters only if a third names it as its parent.
        add(first_word(&document.key.0), Hold::Offers);
        for parent in document.derived_from.iter().flat_map(|reference| View::prefixes_for(reference)) {
            add(first_word(&parent), Hold::Binds);
        }
        let mut groups = 0;
        for (place, field) in self.job.freezing.group_by.iter().enumerate() {
            for value in group_digests(field, document, envelope, &|| Ok(text.clone()))? {
                add(value as u64, Hold::Binds);
                groups |= 1 << place;
            }
        }
        Ok(groups)
    }

    fn reject(&mut self, rejection: Rejection, line: &[u8]) -> io::Result<()> {
        self.receipt.rejected += 1;
        if self.receipt.rejections.len() < REJECTIONS_SHOWN {
            self.receipt.rejections.push(rejection.clone());
        }
        write_line(&mut self.rejects, &Rejection { record: Some(String::from_utf8_lossy(line).into()), ..rejection })
    }
}

impl Links {
    fn create(path: &Path) -> io::Result<Self> {
        let properties = WriterProperties::builder().set_dictionary_enabled(false).set_compression(Compression::SNAPPY);
        let file = ArrowWriter::try_new(File::create_new(path)?, batch(&[]).schema(), Some(properties.build()))?;
        Ok(Self { file, rows: Vec::new() })
    }

    fn flush_if_full(&mut self) -> io::Result<()> {
        if self.rows.len() >= 1 << 15 {
            self.file.write(&batch(&std::mem::take(&mut self.rows)))?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        self.file.write(&batch(&self.rows))?;
        self.file.into_inner()?.sync_all()
    }
}

fn batch(rows: &[(i64, i64, Hold)]) -> RecordBatch {
    let columns: [(_, ArrayRef); 4] = [
        ("key", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)))),
        ("record", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.1)))),
        ("binds", Arc::new(BooleanArray::from(Vec::from_iter(rows.iter().map(|row| row.2 == Hold::Binds))))),
        ("weak", Arc::new(BooleanArray::from(Vec::from_iter(rows.iter().map(|row| row.2 == Hold::Weak))))),
    ];
    RecordBatch::try_from_iter(columns).expect("the columns are equally long")
}
