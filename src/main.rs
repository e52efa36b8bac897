//! The `dedupd` command.

/// Records are allocated on one thread and freed on another, which glibc's allocator does slowly.
/// With its `override` feature, RocksDB uses this one too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    dedupd::command_line()
}
