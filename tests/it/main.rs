//! Tests of the real binary, in one executable so that RocksDB is linked once.
//!
//! Those marked `ignore` read public data from the folder that `DEDUPD_TEST_DATA` names, or need Python.

mod access;
mod audit;
mod contamination;
mod daemon;
mod duplicates;
mod export;
mod faults;
mod formats;
mod gate;
mod generated_files;
mod ingest;
mod lineage;
mod nights;
mod profiles;
mod public_data;
mod race;
mod snapshots;
mod support;
