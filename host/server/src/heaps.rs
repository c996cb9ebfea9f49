//! Makes the two allocators return freed memory to the system: our own, and the C library's, which SQLite uses.
#![expect(unsafe_code, reason = "no crate wraps these calls")]

/// `mi_option_purge_delay`, which the bindings do not name.
const PURGE_DELAY_OPTION: libmimalloc_sys::mi_option_t = 15;
/// With mimalloc's own second, what is kept for long is put among the leavings of a compilation, and holds all their pages.
const PURGE_DELAY_MS: std::ffi::c_long = 10;
/// Left to itself, glibc raises this to the largest value that was ever stored, and then keeps twice that for each thread.
#[cfg(target_env = "gnu")]
const OWN_MAPPING_FROM_BYTES: libc::c_int = 256 * 1024;

pub fn tune() {
    // SAFETY: it takes no pointer, and stores one aligned word.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY_OPTION, PURGE_DELAY_MS) };
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and holds the lock of glibc's main arena.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, OWN_MAPPING_FROM_BYTES);
    }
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
        assert_eq!(delay_ms, 1000);
    }
}
