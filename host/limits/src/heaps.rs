//! The two allocators: our own, and the C library's, which SQLite uses. Both have to be made to return freed memory.
#![expect(unsafe_code, reason = "no crate wraps these calls")]

/// Here and not in the binary's crate, which a quick build does not optimise.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the bindings do not name.
const PURGE_DELAY_OPTION: libmimalloc_sys::mi_option_t = 15;
/// mimalloc's own.
const USUAL_PURGE_DELAY_MS: std::ffi::c_long = 1000;
/// With the usual second, what is kept for long is put among the leavings of a compilation, and holds all their pages.
const THRIFTY_PURGE_DELAY_MS: std::ffi::c_long = 10;

/// Left to itself, glibc keeps twice the largest value that was ever stored at the end of each thread's heap, where
/// [`give_back`] does not reach.
pub fn limit_what_threads_keep() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these take no pointer, and hold the lock of glibc's main arena.
    unsafe {
        const MAPPED_APART_FROM_BYTES: libc::c_int = 256 * 1024;
        const MAX_IDLE_BYTES_A_HEAP: libc::c_int = 1024 * 1024;
        libc::mallopt(libc::M_MMAP_THRESHOLD, MAPPED_APART_FROM_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, MAX_IDLE_BYTES_A_HEAP);
    }
}

/// Thrift costs each call a few percent of its CPU time, so it is for while servers from npm come and go.
pub fn set_thrifty(is_thrifty: bool) {
    let delay_ms = if is_thrifty {
        THRIFTY_PURGE_DELAY_MS
    } else {
        USUAL_PURGE_DELAY_MS
    };
    // SAFETY: it takes no pointer, and stores one aligned word.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY_OPTION, delay_ms) };
}

/// Both return memory only as they go on allocating, which an idle host does not.
pub fn give_back() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and glibc allows it from any thread at any time.
    unsafe {
        libc::malloc_trim(0);
    }
    // SAFETY: the same holds of mimalloc.
    unsafe { libmimalloc_sys::mi_collect(true) };
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_option_is_the_one_whose_default_is_a_second() {
        // SAFETY: it takes no pointer.
        let delay_ms = unsafe { libmimalloc_sys::mi_option_get(super::PURGE_DELAY_OPTION) };
        assert_eq!(delay_ms, super::USUAL_PURGE_DELAY_MS);
    }
}
