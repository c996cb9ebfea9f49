//! Leaves QuickJS's heap as a snapshot should have it. The host has to restore each page that a call writes to.

use std::ffi::c_void;

use rquickjs::{Context, qjs};

/// A collection writes to every object, and so makes the instance copy the whole snapshot. Most calls end first.
const BYTES_BEFORE_COLLECTING: usize = 4 << 20;
/// QuickJS keeps blocks up to this size in arenas of 4 KiB, each for one size.
const MAX_SMALL_BYTES: usize = 504;
const SIZE_STEP: usize = 8;
/// Between two neighbours: a header, and what a size is rounded up by.
const MAX_GAP_BYTES: usize = 64;
/// This much in one piece is a new arena, which is made only once the older ones are full.
const NEW_ARENA_BYTES: usize = 3 * 1024;
/// Growing the memory would cost each call two system calls.
const SPARE_BYTES: usize = 256 * 1024;

pub fn make_ready(context: &Context) {
    let engine = context.runtime();
    engine.run_gc();
    for size in (SIZE_STEP..=MAX_SMALL_BYTES).step_by(SIZE_STEP) {
        fill_holes(context, size);
    }
    drop(std::hint::black_box(Vec::<u8>::with_capacity(SPARE_BYTES)));
    let allocated = usize::try_from(engine.memory_usage().malloc_size).unwrap_or(0);
    engine.set_gc_threshold(allocated + BYTES_BEFORE_COLLECTING);
}

/// Loading leaves free blocks all over the heap. With those taken, a call's objects share a few pages.
fn fill_holes(context: &Context, size: usize) {
    let engine = context.get_runtime_ptr();
    let mut neighbours: Vec<*mut c_void> = Vec::new();
    loop {
        // SAFETY: the context keeps its engine alive, and nothing else runs in it.
        let block = unsafe { qjs::js_malloc_rt(engine, size as _) };
        if block.is_null() {
            return;
        }
        let distance = neighbours
            .last()
            .map(|last| block.addr().wrapping_sub(last.addr()));
        if distance.is_none_or(|distance| distance > size + MAX_GAP_BYTES) {
            neighbours.clear();
        }
        neighbours.push(block);
        if block.addr() - neighbours[0].addr() >= NEW_ARENA_BYTES {
            break;
        }
    }
    // The first stays, as an empty arena would be given back.
    for block in neighbours.drain(1..).rev() {
        // SAFETY: this engine has just allocated it, and nothing else knows of it.
        unsafe { qjs::js_free_rt(engine, block) };
    }
}
