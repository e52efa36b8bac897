//! What the command asks of the kernel and the allocator. It works without any of it, so a refusal is no error.

use bytesize::ByteSize;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The usual soft limit of 1,024 files is there for `select`, which dedupd does not use.
pub fn raise_file_limit() {
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });
}

/// A thread takes back each page of its heap that it frees from, and keeps it while it is idle. So every thread that
/// had run a freeze would sit on as many pages as the block cache has.
pub fn limit_idle_heaps() {
    mimalloc::option_set(mimalloc::sys::mi_option_page_max_reclaim, 4);
}

/// Huge pages make ingest a tenth faster. But they make all of each thread's heap resident, touched or not,
/// and a small budget has no room for that.
pub fn fit_pages_to(budget: ByteSize) {
    if budget < ByteSize::mib(768) {
        let _ = rustix::thread::disable_transparent_huge_pages(true);
        // Or else the allocator gives back nothing smaller than a huge page, and that only after seconds.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 25);
        mimalloc::option_set(mimalloc::sys::mi_option_allow_thp, 0);
    }
}
