//! Tests of the real binary, in one executable so that RocksDB is linked once.
//!
//! Those marked `ignore` read public data from the folder that `DEDUPD_TEST_DATA` names, or need the programs that
//! `.ci/run` installs.

mod access;
mod audit;
mod backfills;
mod backups;
mod benchmarks;
mod contamination;
mod daemon;
mod damage;
mod deletion;
mod duplicates;
mod examples;
mod export;
mod faults;
mod field_files;
mod formats;
mod gate;
mod generated_files;
mod ingest;
mod lineage;
mod manual;
mod mistakes;
mod model;
mod nights;
mod old_stores;
mod operations;
mod packs;
mod pages;
mod profiles;
mod public_benchmarks;
mod public_data;
mod race;
mod readings;
mod reviews;
mod shadows;
mod snapshots;
mod standing;
mod support;
mod tools;
mod web;
