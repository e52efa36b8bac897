//! Sends inputs to the engine, while another thread takes in what comes back.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::output::warn;
use super::progress;
pub use super::summary::Summary;
use crate::engine::{Outcome, Rejection, Reply, Tally, Verdict};
use crate::http::{Client, Delivery, Problem, Request, Upload};
use crate::input::{Chunk, InputOptions, Inputs, Sink};
use crate::record::{FieldReport, RecordOptions};
use crate::report::words::count;

/// Rejections beyond these are only counted, unless they go to a file.
const REJECTIONS_SHOWN: u64 = 50;

/// The flags of every command that reads documents.
#[derive(Clone, clap::Args)]
pub struct Reading {
    /// Keep the refused records in this file, each with its reason
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    #[command(flatten)]
    pub records: RecordOptions,
    #[command(flatten)]
    pub files: InputOptions,
}

/// What is to be sent.
pub enum Source {
    Files(Inputs),
    Record(Chunk),
}

/// Takes the verdicts of each chunk.
pub type Verdicts<'a> = &'a mut dyn FnMut(Vec<Verdict>) -> Result<()>;

struct Feeder {
    upload: Upload,
    /// Whether no input is a pipe, whose next record may be long in coming.
    only_files: bool,
    /// Whether each chunk is repaired here. Documents are repaired by the engine, and only if they fail.
    repairs: bool,
    chunks: u64,
    skipped_records: u64,
}

impl Feeder {
    fn new(upload: Upload, only_files: bool) -> Self {
        Self { upload, only_files, repairs: false, chunks: 0, skipped_records: 0 }
    }
}

impl Sink for Feeder {
    fn chunk(&mut self, chunk: Chunk) -> io::Result<()> {
        self.chunks += 1;
        self.upload.send(if self.repairs { chunk.repaired() } else { chunk }, self.only_files)
    }

    fn skipped_record(&mut self) {
        self.skipped_records += 1;
    }
}

/// A file of JSON Lines that is written through at each chunk, so that a slow pipe's results show at once.
pub struct LineFile(BufWriter<Box<dyn Write>>, String);

impl LineFile {
    fn new(file: impl Write + 'static, label: String) -> Self {
        Self(BufWriter::with_capacity(1 << 16, Box::new(file)), label)
    }

    pub fn stdout() -> Self {
        Self::new(io::stdout(), "standard output".into())
    }

    /// `-` is standard output. Creating a file empties it, so one that holds anything but an earlier list of `T` is refused.
    pub fn create<T: DeserializeOwned>(path: &Path, inputs: &[&Inputs]) -> Result<Self> {
        let label = path.display().to_string();
        if label == "-" {
            return Ok(Self::stdout());
        }
        ensure!(
            !inputs.iter().any(|inputs| inputs.include(path)),
            "{label} is one of the inputs; write to another file"
        );
        if path.is_file() {
            let earlier = io::BufReader::new(File::open(path).context(label.clone())?);
            let first = serde_json::Deserializer::from_reader(earlier).into_iter::<T>().next();
            ensure!(first.is_none_or(|first| first.is_ok()), "{label} holds other data; write to another file");
        }
        Ok(Self::new(File::create(path).context(label.clone())?, label))
    }

    /// Writes the lines of a listing.
    pub fn relay(mut self, client: &Client, request: Request) -> Result<()> {
        client.lines(request, |line| self.0.write_all(line).with_context(|| self.1.clone()))?;
        self.0.flush().context(self.1)
    }

    pub fn write(&mut self, values: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        let mut write = |value| {
            serde_json::to_writer(&mut self.0, &value).map_err(io::Error::from).and_then(|()| self.0.write_all(b"\n"))
        };
        values.into_iter().try_for_each(&mut write).and_then(|()| self.0.flush()).with_context(|| self.1.clone())
    }
}

impl Reading {
    pub fn find(&self, paths: &[PathBuf]) -> Result<Inputs> {
        let inputs = Inputs::find(paths, &self.files)?;
        ensure!(
            !inputs.files.is_empty(),
            "no file of a known format was found ({} skipped); name one with --input-format",
            inputs.skipped
        );
        Ok(inputs)
    }

    pub fn open_rejects(&self, inputs: &[&Inputs]) -> Result<Option<LineFile>> {
        self.rejects.as_deref().map(|path| LineFile::create::<Rejection>(path, inputs)).transpose()
    }

    /// Posts the records to `route`, which is `documents` or `check`.
    pub fn send(
        &self,
        (client, route, timeout): (&Client, &str, Option<f64>),
        source: Source,
        mut rejects: Option<&mut LineFile>,
        mut verdicts: Option<Verdicts>,
    ) -> Result<Summary> {
        let delivery = Delivery { quiet: verdicts.is_none(), keep_rejected: rejects.is_some(), timeout };
        let (request, upload) = Request::post(&[route]).query(&self.records).query(&delivery).upload();
        let size = if let Source::Files(inputs) = &source { inputs.size() } else { None };
        let bar = progress::bytes(if route == "check" { "Checking" } else { "Ingesting" }, size);
        // It is not joined after a failure, because it may be waiting on a pipe that never ends.
        let reader = spawn_reader(source, self.files.clone(), upload, bar.clone());

        let (mut tally, mut answered, mut shown) = (Tally::default(), 0, 0);
        let mut fields = FieldReport::default();
        let replied = client.lines(request, |line| {
            let outcome: Outcome = serde_json::from_slice(line).map_err(|_| failure(line))?;
            let (mut judged, mut refused) = (Vec::new(), Vec::new());
            for reply in outcome.replies {
                match reply {
                    Reply::Verdict(verdict) => judged.push(verdict),
                    Reply::Rejected(rejection) => refused.push(rejection),
                }
            }
            for rejection in refused.iter().take((REJECTIONS_SHOWN - shown) as usize) {
                bar.suspend(|| warn(format_args!("{}:{}: {}", rejection.input, rejection.row, rejection.reason)));
                shown += 1;
            }
            rejects.as_mut().map_or(Ok(()), |file| file.write(refused))?;
            verdicts.as_mut().map_or(Ok(()), |take| bar.suspend(|| take(judged)))?;
            tally += outcome.tally;
            fields.add(&outcome.fields);
            answered += 1;
            bar.set_message(format!("{} records", count(tally.read)));
            anyhow::Ok(())
        });
        bar.finish_and_clear();
        replied.map_err(|error| {
            match error.downcast_ref::<Problem>().filter(|problem| problem.status >= 500 && route != "check") {
                Some(_) => anyhow!(
                    "{error}. {} records were acknowledged; sending all again is safe",
                    tally.read - tally.rejected
                ),
                None => error,
            }
        })?;
        let (sent, summary) = reader.join().map_err(|_| crate::Error::Crashed)?;
        ensure!(answered == sent, "the daemon stopped before it had answered every record; sending all again is safe");
        if tally.rejected > shown && self.rejects.is_none() {
            warn(format_args!(
                "{} more records were rejected; --rejects FILE keeps them all",
                count(tally.rejected - shown)
            ));
        }
        Ok(Summary { tally, fields, ..summary })
    }
}

/// Posts files that count only as a whole. If any fails, the upload is given up, and the error ends with `otherwise`.
pub fn send_whole<T: DeserializeOwned>(
    client: &Client,
    request: Request,
    (inputs, options): (Inputs, &InputOptions),
    otherwise: &str,
) -> Result<T> {
    let ((request, upload), bar) = (request.upload(), progress::bytes("Reading", inputs.size()));
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut feeder = Feeder { repairs: true, ..Feeder::new(upload, true) };
            match inputs.files.iter().try_for_each(|input| input.read(options, &|bytes| bar.inc(bytes), &mut feeder)) {
                Err(error) if !feeder.upload.is_closed() => bail!("{error}. {otherwise}"),
                _ => feeder.upload.finish(),
            }
            Ok(())
        });
        let reply = client.call(request);
        reader.join().map_err(|_| crate::Error::Crashed)??;
        Ok(reply?)
    })
}

/// The problem that ends a stream.
fn failure(line: &[u8]) -> Problem {
    let problem = serde_json::from_slice::<serde_json::Value>(line)
        .and_then(|mut line| serde_json::from_value(line["error"].take()));
    problem.unwrap_or_else(|_| Problem::new(502, "the reply broke off"))
}

/// A file that fails is reported, and the next is read. Returns the number of chunks sent.
fn spawn_reader(source: Source, options: InputOptions, upload: Upload, bar: ProgressBar) -> JoinHandle<(u64, Summary)> {
    std::thread::spawn(move || {
        let (mut feeder, mut summary) = (
            Feeder::new(upload, matches!(&source, Source::Files(inputs) if inputs.size().is_some())),
            Summary::default(),
        );
        match source {
            Source::Record(chunk) => _ = feeder.chunk(chunk),
            Source::Files(inputs) => {
                summary.skipped_files = inputs.skipped;
                for input in inputs.files {
                    match input.read(&options, &|bytes| bar.inc(bytes), &mut feeder) {
                        Ok(()) => {}
                        Err(_) if feeder.upload.is_closed() => break,
                        Err(error) => {
                            bar.suspend(|| warn(format_args!("error: {error}")));
                            summary.failed_files += 1;
                        }
                    }
                }
            }
        }
        feeder.upload.finish();
        (feeder.chunks, Summary { skipped_records: feeder.skipped_records, ..summary })
    })
}
