//! Makes JavaScript of a TypeScript script, which is the body of an async function.
//!
//! Oxc parses it, and the types are then cut out of the text. Nothing else is rewritten, so this takes
//! microseconds, and each place in the result leads back to the place as it was written.

mod classes;
mod edits;
mod ending;
mod enums;
mod eraser;
#[cfg(test)]
mod tests;

use oxc_allocator::Allocator;

use oxc_ast_visit::Visit;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

pub use self::edits::{Place, Stretch, Stripped};
use self::eraser::Eraser;

const START: &str = "(async function script() {\"use strict\";";
const END: &str = "\n})";

/// Why the script cannot run.
#[derive(Debug, PartialEq, Eq)]
pub struct Fault {
    pub message: String,
    pub place: Place,
}

/// Gives an expression whose value is the function.
pub fn strip(source: &str) -> Result<Stripped, Fault> {
    let fault = |offset: u32, message: String| Fault {
        message,
        place: Place::of(source, offset as usize),
    };
    if source.trim_start().starts_with("```") {
        return Err(fault(
            0,
            "give the code without Markdown's fence around it".to_owned(),
        ));
    }
    let allocator = Allocator::default();
    let options = ParseOptions {
        allow_return_outside_function: true,
        ..ParseOptions::default()
    };
    let parsed = Parser::new(&allocator, source, SourceType::ts().with_module(true))
        .with_options(options)
        .parse();
    if let Some(error) = parsed.diagnostics.iter().next() {
        let offset = error.labels.first().map_or(0, |label| label.offset());
        return Err(fault(offset, error.message.to_string()));
    }
    if let Some(offset) = ending::only_defines(&parsed.program) {
        let message = "this only defines things, and nothing runs: give a function's body, which returns its result";
        return Err(fault(offset, message.to_owned()));
    }

    let mut eraser = Eraser::new(source);
    eraser.edits.insert(0, START);
    if let Some(offset) = ending::last_call(&parsed.program) {
        eraser.edits.insert(offset, "return ");
    }
    eraser.visit_program(&parsed.program);
    eraser.edits.insert(parsed.program.span.end, END);
    match eraser.refusal {
        Some((offset, message)) => Err(fault(offset, message.to_owned())),
        None => Ok(eraser.edits.apply(source)),
    }
}
