//! The room on the disks that the host writes to.

use std::path::{Path, PathBuf};

use rustix::fs::{StatVfs, statvfs};
use toolbay_model::MIB;

const DEFAULT_RESERVE_BYTES: usize = 512 * MIB;

/// A folder's file system. The last part of it is kept for records, and for the log that a deletion writes.
#[derive(Clone)]
pub struct Disk {
    folder: PathBuf,
    pub total_bytes: usize,
    pub reserve_bytes: usize,
}

impl Disk {
    /// `None` when the system does not say how large it is. The default reserve is at most a quarter of it.
    pub fn of(folder: &Path, reserve_bytes: Option<usize>) -> Option<Self> {
        let sizes = sizes_at(folder)?;
        let total_bytes = usize::try_from(sizes.f_blocks * sizes.f_frsize)
            .ok()
            .filter(|bytes| *bytes > 0)?;
        Some(Self {
            folder: folder.to_owned(),
            total_bytes,
            reserve_bytes: reserve_bytes.unwrap_or(DEFAULT_RESERVE_BYTES.min(total_bytes / 4)),
        })
    }

    pub fn free_bytes(&self) -> usize {
        sizes_at(&self.folder).map_or(self.total_bytes, |sizes| {
            (sizes.f_bavail * sizes.f_frsize) as usize
        })
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.free_bytes() >= self.reserve_bytes + bytes
    }
}

/// A folder that is not there would be made on the disk of the nearest one above it.
fn sizes_at(folder: &Path) -> Option<StatVfs> {
    let mut folders = folder.ancestors().chain([Path::new(".")]);
    folders.find_map(|folder| statvfs(folder).ok())
}
