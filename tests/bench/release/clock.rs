//! A process's CPU time, to the nanosecond. Its own total in `/proc` moves in ticks of 10 ms.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::time::Duration;

use toolbay_harness::Process;

/// User time and system time are each rounded down to a tick.
const ROUNDING: Duration = Duration::from_millis(20);

pub struct Stopwatch {
    process: Process,
    by_thread: HashMap<OsString, Duration>,
    in_ticks: Duration,
}

impl Stopwatch {
    pub fn start(process: Process) -> Self {
        Self {
            process,
            by_thread: time_by_thread(process),
            in_ticks: process.cpu_time(),
        }
    }

    /// Since the start. The time of a thread that has ended is lost, so the ticks serve as a check.
    pub fn cpu_time(&self) -> Duration {
        let in_ticks = self.process.cpu_time() - self.in_ticks;
        let mut total = Duration::ZERO;
        for (thread, time) in time_by_thread(self.process) {
            total += time - self.by_thread.get(&thread).copied().unwrap_or_default();
        }
        assert!(
            total + ROUNDING >= in_ticks,
            "the process spent {in_ticks:?}, and its living threads only {total:?}"
        );
        total
    }
}

fn time_by_thread(process: Process) -> HashMap<OsString, Duration> {
    let mut times = HashMap::new();
    for thread in fs::read_dir(format!("/proc/{}/task", process.0)).unwrap() {
        let thread = thread.unwrap();
        // An idle thread can end while the folder is read.
        if let Ok(statistics) = fs::read_to_string(thread.path().join("schedstat")) {
            let nanoseconds = statistics.split(' ').next().unwrap().parse().unwrap();
            times.insert(thread.file_name(), Duration::from_nanos(nanoseconds));
        }
    }
    times
}
