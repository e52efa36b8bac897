//! Deduplicates and decontaminates training data, durably and as it arrives.
//!
//! [`Engine`] is the whole of it. The `dedupd` binary is a client of [`http`], which is a front of the engine.
//! [`input`] turns files into chunks, and [`export`] and [`backup`] write folders. Hidden modules serve the binary alone.
//!
//! ```
//! use dedupd::{Access, Chunk, Config, Engine, Job, Mode};
//!
//! # let folder = tempfile::tempdir()?;
//! let engine = Engine::try_open(folder.path(), Access::Create, &Config::default())?.expect("not in use");
//! let records = Chunk::new("notes", 1, "{\"text\": \"Hello\"}\n{\"text\": \"HELLO\"}");
//! let outcome = engine.process(Job::new(Mode::Ingest), &records)?;
//! assert_eq!((outcome.tally.new, outcome.tally.exact), (1, 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)]
pub mod backfill;
pub mod backup;
mod buffer;
mod doctor;
mod engine;
mod error;
mod evals;
pub mod export;
mod files;
mod gate;
pub mod http;
mod ids;
mod index;
pub mod input;
mod policy;
mod profile;
mod record;
#[doc(hidden)]
pub mod report;
mod review;
mod sketch;
mod snapshot;
mod store;
mod text;

pub use doctor::Diagnosis;
pub use engine::{
    Config, Contamination, Deletion, DeletionRequest, Duplicate, Engine, Explanation, Holdings, Job, Match,
    MemberAnswer, Mode, NewNote, Outcome, Pending, Progress, Registration, Rejection, Reply, Report, ShadowOptions,
    Status, Tally, Trial, TrialState, Verdict,
};
pub use error::{Error, Result};
pub use evals::{MemberFields, Pack, SetOptions};
pub use gate::{Caller, Impact, IssuedToken, Model, NewModel, NewToken, PermitRequest};
pub use ids::{Commit, Fence};
pub use input::Chunk;
pub use policy::Policy;
pub use profile::Profile;
pub use record::RecordOptions;
pub use review::{Imported, LabelOptions, Rates, Sample, SampleOptions, ShownPair};
pub use snapshot::{Audit, AuditOptions, Column, Diff, FreezeOptions, Manifest, Member, Summary, Verification};
pub use store::{Access, Decision, EvalSet, Permit, Role, SnapshotState, Split, Token};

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
