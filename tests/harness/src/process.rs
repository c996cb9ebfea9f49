//! What a running program is using.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    fn process_file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// User and system time, over all its threads.
    pub fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(self.process_file("stat")).unwrap();
        let ticks: u64 = stat
            .rsplit_once(") ")
            .unwrap()
            .1
            .split(' ')
            .skip(11)
            .take(2)
            .map(|field| field.parse::<u64>().unwrap())
            .sum();
        Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
    }

    /// Resident memory, with each shared page counted in proportion.
    pub fn memory_bytes(&self) -> usize {
        self.memory_of_kind("Pss:")
    }

    /// Without the pages of files, whose share moves as other hosts start and stop.
    pub fn allocated_bytes(&self) -> usize {
        self.memory_of_kind("Anonymous:")
    }

    /// As `top` shows it, with each mapping of a shared page counted whole.
    pub fn resident_bytes(&self) -> usize {
        self.kilobytes_in("status", "VmRSS:") * 1024
    }

    pub fn peak_resident_bytes(&self) -> usize {
        self.kilobytes_in("status", "VmHWM:") * 1024
    }

    fn memory_of_kind(&self, kind: &str) -> usize {
        self.kilobytes_in("smaps_rollup", kind) * 1024
    }

    fn kilobytes_in(&self, file: &str, kind: &str) -> usize {
        let summary = fs::read_to_string(self.process_file(file)).unwrap();
        let line = summary.lines().find(|line| line.starts_with(kind)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    pub fn open_descriptors(&self) -> usize {
        fs::read_dir(self.process_file("fd")).unwrap().count()
    }
}
