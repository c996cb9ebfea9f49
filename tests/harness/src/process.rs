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

    /// User and system time, over all the threads that it has had. Its total in `/proc` moves only in steps of 10 ms.
    #[expect(unsafe_code, reason = "rustix does not read another process's clock")]
    pub fn cpu_time(&self) -> Duration {
        let mut clock = 0;
        let mut time = libc::timespec::default();
        // SAFETY: each call writes only to the variable that it is given.
        let is_read = unsafe {
            libc::clock_getcpuclockid(self.0.cast_signed(), &raw mut clock) == 0
                && libc::clock_gettime(clock, &raw mut time) == 0
        };
        assert!(is_read, "process {} has ended", self.0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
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
