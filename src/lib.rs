//! Deduplicates and decontaminates training data, durably and as it arrives.
//!
//! [`Engine`] is what a program embeds: it protects benchmarks, stores and checks records, and freezes and reads
//! snapshots. All else, such as the gate, backups and file formats, is reached through the `dedupd` command or its
//! HTTP API, on the same data directory.
//!
//! ```
//! use dedupd::{Access, Caller, Chunk, Config, Engine, Job, Mode, Split};
//!
//! # let folder = tempfile::tempdir()?;
//! let engine = Engine::try_open(folder.path(), Access::Create, &Config::default())?.expect("not in use");
//! let question = "Which of the seven bridges over the river was rebuilt in stone after the great flood?";
//! let quiz = Chunk::new("quiz", 1, format!(r#"{{"question": "{question}"}}"#));
//! engine.add_eval(&Caller::owner(), "quiz", Default::default(), [Ok(quiz)])?;
//!
//! let lines = ["Hello", "HELLO", question].map(|text| format!(r#"{{"text": "{text}"}}"#));
//! let outcome = engine.process(Job::new(Mode::Ingest), &Chunk::new("notes", 1, lines.join("\n")))?;
//! assert_eq!((outcome.tally.exact, outcome.tally.contaminated), (1, 1));
//!
//! engine.freeze(&Caller::owner(), "first", &Default::default())?;
//! let mut kept = Vec::new();
//! for split in Split::ALL {
//!     engine.records("first", split, false, |json| Ok(kept.push(json.to_vec())))?;
//! }
//! assert_eq!(kept.len(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs, unnameable_types)]

mod backfill;
mod backup;
mod buffer;
mod cli;
mod column_types;
mod doctor;
mod engine;
mod error;
mod evals;
mod export;
mod files;
mod folders;
mod gate;
mod http;
mod ids;
mod index;
mod input;
mod page;
mod policy;
mod profile;
mod record;
mod report;
mod review;
mod sketch;
mod snapshot;
mod store;
mod text;

#[doc(hidden)]
pub use cli::main as command_line;
pub use engine::{
    Config, Contamination, Duplicate, Engine, Job, Match, Mode, Outcome, Pending, Registration, Rejection, Reply,
    Tally, UpgradeProgress, Verdict,
};
pub use error::{Error, Result};
pub use evals::{MemberFields, SetOptions};
pub use gate::{Caller, HiddenHits};
pub use ids::Fence;
pub use input::Chunk;
pub use policy::Policy;
pub use profile::{Profile, Threshold};
pub use record::{DateOrder, FieldReport, PageText, RecordOptions};
pub use snapshot::{FreezeOptions, Manifest, Member, MemberState};
pub use store::{Access, MatchKind, Relation, Role, Rule, SetAccess, SnapshotState, Split};

/// The time now, to the second.
fn now() -> jiff::Timestamp {
    jiff::Timestamp::from_second(jiff::Timestamp::now().as_second()).expect("now is a time")
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
