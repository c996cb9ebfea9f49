//! Compiles a caller's script. It is in this engine because a script, which has no build, may use any locale.

use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::{Ctx, Function, Object, Result, Value};
use script_types::{Stretch, strip};

pub fn register(native: &Object) -> Result<()> {
    let scripts = Object::new(native.ctx().clone())?;
    scripts.set("strip", Func::from(strip_types))?;
    scripts.set("compile", Func::from(compile))?;
    native.set("scripts", scripts)
}

fn strip_types(ctx: Ctx, source: String) -> Result<Object> {
    let outcome = Object::new(ctx.clone())?;
    match strip(&source) {
        Ok(stripped) => {
            outcome.set("code", stripped.code)?;
            let stretches = move || {
                stripped
                    .stretches
                    .iter()
                    .map(as_numbers)
                    .collect::<Vec<_>>()
            };
            outcome.set("stretches", Function::new(ctx, stretches)?)?;
        }
        Err(fault) => outcome.set(
            "fault",
            List((fault.message, fault.place.line, fault.place.column)),
        )?,
    }
    Ok(outcome)
}

fn as_numbers(Stretch { stripped, written }: &Stretch) -> Vec<usize> {
    vec![stripped.line, stripped.column, written.line, written.column]
}

/// Under the name that a stack's frames are known by.
fn compile(ctx: Ctx, code: String) -> Result<Value> {
    let mut options = EvalOptions::default();
    options.filename = Some("bundle.js".to_owned());
    ctx.eval_with_options(code, options)
}
