//! The `dedupd` command.

mod cli;

/// Records are allocated on one thread and freed on another, which glibc's allocator does slowly.
/// With its `override` feature, RocksDB uses this one too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Only test builds have fail points.
    let _faults = fail::FailScenario::setup();
    cli::main()
}
