//! Snapshots: which documents are kept, in which split, and the proof of how that was decided.
//!
//! A freeze reads one pinned view, so it runs beside ingest. It holds bitmaps in memory; all else
//! that grows with the corpus is sorted on disk. Every order that it relies on is by content, so the
//! same documents give the same snapshot however they arrived.

mod assign;
mod audit;
mod build;
mod catalog;
mod census;
mod columns;
mod comparison;
mod faults;
mod fields;
mod forest;
mod languages;
mod leaks;
mod manifest;
mod members;
mod membership;
mod options;
mod portion;
mod records;
mod select;
mod sorter;
mod statistics;
mod stratify;
mod tally;
mod verify;

pub use assign::{neediest, position, shuffled};
pub use audit::{Audit, AuditOptions, audit};
pub use build::build;
pub use catalog::{
    Summary, abandon_unfinished, begin, find, holding, list, manifest, objection, prune, publish, recertify,
    require_usable, unscanned_deleted,
};
pub use columns::{Column, columns, unite_columns};
pub use comparison::{Compared, Comparison, Sides, changed, compare};
pub use faults::Faults;
pub use forest::{bequeath_groups, group_digests, no_value_for};
pub use languages::detect_language;
pub use manifest::{BenchmarkOverlap, Counts, ExportedFile, Manifest, Metrics, Retention, share};
pub use members::{Diff, Member, MemberState, Move, diff, member, members, relative};
pub use membership::{BySplit, Membership};
pub use options::{FreezeOptions, Plan};
pub use portion::{Entry, Piece, Unit, portion};
pub use records::records;
pub use select::Remembered;
pub use sorter::Sorter;
pub use statistics::{Histogram, Slice, Statistics, statistics};
pub use tally::Tally;
pub use verify::{Verification, verify};

use std::path::Path;
use std::sync::atomic::AtomicBool;

use crate::policy::Sketcher;
use crate::store::View;

/// What the long jobs of this module work with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub view: &'a View<'a>,
    /// The policy of the view's index.
    pub sketcher: &'a Sketcher,
    pub remembered: &'a Remembered,
    pub scratch: &'a Path,
    /// The whole process's budget, in bytes.
    pub memory: usize,
    /// Set when the process is to end, which fails the job at its next step.
    pub stopping: &'a AtomicBool,
}
