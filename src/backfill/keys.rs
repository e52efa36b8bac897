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

use super::parcel::{Checksum, Parcel};
use super::plan::{Job, changed};
use super::spool;
use super::work::{Step, Work, write_line};
use crate::engine::{Rejection, read_guarded};
use crate::error::{IoContext, Result};
use crate::ids::prefix;
use crate::index::linked_under;
use crate::input::{Chunk, Sink};
use crate::policy::Sketcher;
use crate::record::{Received, Record};
use crate::snapshot::group_digests;
use crate::store::View;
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
    sketcher: Sketcher,
    first_number: u64,
    records: spool::Writer<File>,
    links: Links,
    rejects: BufWriter<File>,
    receipt: KeysReceipt,
}

/// A table of `key`, `record` and `binds`. A key joins its records only if it binds one of them.
struct Links {
    file: ArrowWriter<File>,
    rows: Vec<(i64, i64, bool)>,
}

impl Work {
    /// Writes `keys/READER/records` and `keys/READER/links.parquet`. A file that cannot be read fails it.
    pub fn keys(&self, reader: u32) -> Result<()> {
        let job = &self.plan.job;
        self.attempt(Step::Keys, reader, |draft| {
            let mut keyer = Keyer {
                job,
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
        for (row, line) in chunk.rows() {
            let read = || read_guarded(&Received::parse(line, options, || chunk.place(row))?, options);
            match chunk.refusal.clone().map_or_else(read, Err) {
                Ok(record) => {
                    let number = self.first_number + self.receipt.sent.records;
                    let groups = self.link(number, &record).map_err(io::Error::other)?;
                    let parcel = Parcel::wrap(chunk.file_name(), row, groups, line);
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
    /// Notes the record's keys, and returns a bit for each `--group-by` field that it has a value for.
    fn link(&mut self, number: u64, Record { document, text, envelope, .. }: &Record) -> Result<u64> {
        let mut add = |key: u64, binds| self.links.rows.push((key as i64, number as i64, binds));
        let (analysed, first_word) = (Analysed::of_text(text), |digest: &[u8]| u64::from_le_bytes(prefix(digest)));
        // Empty texts are no copies of each other, so one need only meet itself, if it is given twice.
        let content = if analysed.text().is_empty() { document.raw_digest } else { analysed.canonical_hash().0 };
        add(first_word(&content), true);
        for treatment in linked_under(document.treatment) {
            let sketch = self.sketcher.sketch(treatment.profile, &self.sketcher.shingles(treatment, text, &analysed));
            sketch.into_iter().flat_map(|sketch| sketch.bands).for_each(|band| add(band, true));
        }
        // Unrelated records often share an id, which matters only if a third names it as its parent.
        add(first_word(&document.key.0), false);
        for parent in document.derived_from.iter().flat_map(|reference| View::prefixes_for(reference)) {
            add(first_word(&parent), true);
        }
        let mut groups = 0;
        for (place, field) in self.job.freezing.group_by.iter().enumerate() {
            for value in group_digests(field, document, envelope, &|| Ok(text.clone()))? {
                add(value as u64, true);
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

fn batch(rows: &[(i64, i64, bool)]) -> RecordBatch {
    let columns: [(_, ArrayRef); 3] = [
        ("key", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)))),
        ("record", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.1)))),
        ("binds", Arc::new(BooleanArray::from(Vec::from_iter(rows.iter().map(|row| row.2))))),
    ];
    RecordBatch::try_from_iter(columns).expect("the columns are equally long")
}
