//! Randomness, which notes that it was drawn.

use std::cell::{Cell, RefCell};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rquickjs::function::Func;
use rquickjs::{Ctx, Object, Result, TypedArray};
use wasip2::random::random::{get_random_bytes, get_random_u64};

thread_local! {
    static GENERATOR: RefCell<Option<Xoshiro256PlusPlus>> = const { RefCell::new(None) };
    static WAS_DRAWN: Cell<bool> = const { Cell::new(false) };
}

pub fn register(native: &Object) -> Result<()> {
    native.set("random", Func::from(random))?;
    native.set("randomBytes", Func::from(random_bytes))
}

/// Whether anything has been drawn since this was last asked.
pub fn take_was_drawn() -> bool {
    WAS_DRAWN.take()
}

/// Comes before the snapshot, so that each instance draws a seed of its own.
pub fn forget_seed() {
    GENERATOR.set(None);
}

fn random() -> f64 {
    WAS_DRAWN.set(true);
    GENERATOR.with_borrow_mut(|generator| {
        generator
            .get_or_insert_with(|| SeedableRng::seed_from_u64(get_random_u64()))
            .random()
    })
}

fn random_bytes(ctx: Ctx, count: u32) -> Result<TypedArray<u8>> {
    WAS_DRAWN.set(true);
    TypedArray::new(ctx, get_random_bytes(count.into()))
}
