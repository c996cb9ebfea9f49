//! The compiler's child process alone, so that code which runs guests can be tested without the server.

use std::process::ExitCode;

fn main() -> ExitCode {
    toolbay_sandbox::serve_compile()
}
