//! A folder with a store in it, and ways to run `dedupd` there.

mod daemon;
mod words;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use serde_json::{Value, json};
pub use words::*;

pub struct Site {
    folder: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

/// Members by id.
pub type Members = BTreeMap<String, Value>;

impl Site {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap() }
    }

    /// A site with these records ingested.
    pub fn with(records: &[Value]) -> Self {
        let site = Self::new();
        site.ingest(records);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `line` is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dedupd"));
        command.args(line.split_whitespace()).current_dir(&self.folder).env_clear().env("DEDUPD_DATA", "store");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// A shell script, in which `dedupd` is the binary under test. `wrapper` is a command that runs the shell.
    pub fn script(&self, wrapper: &str, script: &str) -> Command {
        let mut words = wrapper.split_whitespace().chain(["sh", "-c", script]);
        let programs = Path::new(env!("CARGO_BIN_EXE_dedupd")).parent().unwrap().display();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.folder).env_clear().env("DEDUPD_DATA", "store");
        command.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Writes `NAME.json`: the default policy, with these settings.
    pub fn policy(&self, name: &str, settings: Value) {
        self.run(&format!("policy init {name}.json --policy default --data nowhere")).exits(0);
        let policy = serde_json::from_str(&self.read(&format!("{name}.json"))).unwrap();
        self.write(&format!("{name}.json"), plus(policy, settings).to_string());
    }

    #[track_caller]
    pub fn is_sound(&self) {
        self.run("doctor").exits(0);
    }

    pub fn run(&self, line: &str) -> Ran {
        self.pipe(line, "")
    }

    pub fn pipe(&self, line: &str, input: impl AsRef<[u8]>) -> Ran {
        finish(&mut self.command(line), input.as_ref())
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).exits(0).json()
    }

    #[track_caller]
    pub fn ingest(&self, records: &[Value]) -> Vec<Value> {
        self.pipe("ingest - --verdicts -", jsonl(records)).exits(0).lines()
    }

    pub fn check(&self, records: &[Value]) -> Vec<Value> {
        let verdicts = self.pipe("check - --json", jsonl(records)).lines();
        assert_eq!(verdicts.len(), records.len());
        verdicts
    }

    pub fn check_text(&self, text: &str) -> Value {
        self.check(&[json!({"text": text})]).remove(0)
    }

    #[track_caller]
    pub fn add_eval(&self, name_and_flags: &str, members: &[Value]) -> Value {
        self.pipe(&format!("eval add {name_and_flags} - --json"), jsonl(members)).exits(0).json()
    }

    /// Freezes a snapshot that must be `READY`, and returns its members.
    #[track_caller]
    pub fn freeze(&self, name_and_flags: &str) -> Members {
        let manifest = self.json(&format!("snapshot freeze {name_and_flags}"));
        self.members(manifest["name"].as_str().unwrap())
    }

    pub fn members(&self, snapshot: &str) -> Members {
        let members = self.run(&format!("snapshot members {snapshot}")).exits(0).lines();
        members.into_iter().map(|member| (string(&member["id"]), member)).collect()
    }

    #[track_caller]
    pub fn permit(&self, run: &str) -> String {
        string(&self.json(&format!("permit request --run {run} --kind train"))["permit"])
    }

    /// Every file under a folder, as bytes.
    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let files =
            walkdir::WalkDir::new(self.path(folder)).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let name = |path: &Path| path.strip_prefix(self.path(folder)).unwrap().display().to_string();
        files.filter_map(|file| Some((name(file.path()), std::fs::read(file.path()).ok()?))).collect()
    }

    /// The records of an export's JSON Lines shards whose names start with `prefix`.
    pub fn exported(&self, folder: &str, prefix: &str) -> Vec<Value> {
        let shards = self.files(&format!("{folder}/data")).into_iter().filter(|(name, _)| name.starts_with(prefix));
        shards
            .flat_map(|(_, bytes)| parse_lines(&String::from_utf8(zstd::decode_all(&bytes[..]).unwrap()).unwrap()))
            .collect()
    }
}

/// The Python that `.ci/run` sets up, about to run a script of the repository.
pub fn python(script: &str) -> Command {
    let mut command = Command::new(std::env::var_os("DEDUPD_TEST_PYTHON").expect("DEDUPD_TEST_PYTHON names a Python"));
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(script)).env("PYTHONDONTWRITEBYTECODE", "1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn finish(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap_or(-1), out, err }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.err, &self.out[..self.out.floor_char_boundary(2000)]);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.out.contains(words) || self.err.contains(words), "no {words:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    pub fn lines(&self) -> Vec<Value> {
        parse_lines(&self.out)
    }
}

pub fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn jsonl(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

pub fn doc(id: impl ToString, text: impl ToString) -> Value {
    json!({"id": id.to_string(), "text": text.to_string()})
}

/// A record with more fields.
pub fn plus(mut record: Value, more: Value) -> Value {
    record.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record
}

/// A string's contents, or any other value's JSON.
pub fn string(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// One field of each value, joined by spaces.
pub fn column<'a>(values: impl IntoIterator<Item = &'a Value>, field: &str) -> String {
    values.into_iter().map(|value| string(&value[field])).collect::<Vec<_>>().join(" ")
}

pub fn count<'a>(values: impl IntoIterator<Item = &'a Value>, field: &str, wanted: &str) -> usize {
    values.into_iter().filter(|value| value[field] == wanted).count()
}

/// Waits for something that another process is about to do.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let waited = (0..6000).any(|_| holds() || (std::thread::sleep(std::time::Duration::from_millis(10)), false).1);
    assert!(waited, "it never happened");
}
