//! `dedupd run` cut into tasks, for a corpus that one machine cannot hold.
//!
//! The tasks share a work folder. Whoever schedules them only has to bring together the records that share a key:
//!
//! | Step | Runs | Does |
//! |---|---|---|
//! | `plan` | once | fixes the files and all options |
//! | `keys` | for each reader | writes its records, and the keys that could link each to another |
//! | `part` | for each part | runs the ordinary engine on whole components, in order of record number |
//! | `decide` | once | deals the units of all parts to splits, and judges the gate's limits |
//! | `write` | for each part | writes its shards and members |
//! | `merge` | once | links those into one export, or says why the job is `BLOCKED` |
//!
//! Documents in different components cannot affect each other, and each component arrives in the order of the
//! files. So the membership is that of `run`, and every attempt at a task gives the same result.

mod decide;
mod keys;
mod merge;
mod parcel;
mod part;
mod plan;
mod spool;
mod work;
mod write;

pub use decide::Conclusion;
pub use plan::Order;
pub use work::Work;
