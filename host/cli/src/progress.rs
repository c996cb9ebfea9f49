//! Shows a person, on standard error, that slow work is going on.

use std::convert::Infallible;
use std::io::IsTerminal;
use std::time::Duration;

const CLEAR_LINE: &str = "\r\x1b[K";

pub async fn with_progress<T>(
    work: impl Future<Output = T>,
    status: impl AsyncFnMut() -> String,
) -> T {
    if !std::io::stderr().is_terminal() {
        return work.await;
    }
    let outcome = tokio::select! {
        outcome = work => outcome,
        never = show_each_second(status) => match never {},
    };
    eprint!("{CLEAR_LINE}");
    outcome
}

async fn show_each_second(mut status: impl AsyncFnMut() -> String) -> Infallible {
    let mut seconds = 0;
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        seconds += 1;
        eprint!("{CLEAR_LINE}{} ({seconds} s)", status().await);
    }
}
