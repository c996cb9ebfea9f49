//! Native code on disk, by content and engine. It is the only place that native code is loaded from.
//! Every function here blocks.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::NamedTempFile;
use toolbay_model::Digest;
use wasmtime::Engine;
use wasmtime::component::Component;

const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

pub(crate) struct NativeCache {
    folder: PathBuf,
    engine: Engine,
    engine_tag: u64,
}

impl NativeCache {
    pub fn open(folder: PathBuf, engine: &Engine) -> io::Result<Self> {
        make_folder(&folder)?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self {
            folder,
            engine: engine.clone(),
            engine_tag: hasher.finish(),
        })
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.folder
            .join(format!("{digest}-{:016x}.cwasm", self.engine_tag))
    }

    pub fn has(&self, digest: Digest) -> bool {
        checksum_path(&self.path(digest)).exists()
    }

    pub fn bytes_of(&self, digest: Digest) -> Option<usize> {
        usize::try_from(self.path(digest).metadata().ok()?.len()).ok()
    }

    pub fn remove(&self, digest: Digest) -> io::Result<()> {
        remove_with_checksum(&self.path(digest))
    }

    /// `None` when it is missing or damaged: either way it is made again. A file's time says when it was last read.
    pub fn read(&self, digest: Digest) -> Option<Vec<u8>> {
        let path = self.path(digest);
        let mut file = File::open(&path).ok()?;
        let mut content = Vec::new();
        file.read_to_end(&mut content).ok()?;
        file.set_modified(SystemTime::now()).ok()?;
        let checksum = fs::read(checksum_path(&path)).ok()?;
        if checksum != Digest::of(&content).as_ref() {
            return None;
        }
        Some(content)
    }

    /// `content` is what this host's compiler has just made.
    pub fn write(&self, digest: Digest, content: &[u8]) -> io::Result<()> {
        make_folder(&self.folder)?;
        let path = self.path(digest);
        self.write_by_rename(&path, content)?;
        self.write_by_rename(&checksum_path(&path), Digest::of(content).as_ref())
    }

    /// The temporary file is beside its target, as a rename cannot cross file systems.
    fn write_by_rename(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        self.private_copy(content)?.persist(path)?;
        Ok(())
    }

    pub fn load(&self, digest: Digest) -> Option<Component> {
        self.deserialize(&self.read(digest)?).ok()
    }

    /// The outer error is the disk's, and the inner one the component's.
    pub fn write_and_load(
        &self,
        digest: Digest,
        native: &[u8],
    ) -> io::Result<wasmtime::Result<Component>> {
        self.write(digest, native)?;
        Ok(self.deserialize(native))
    }

    /// A mapped file that is cut short kills the process, so the cache's own files are never mapped. Unlike
    /// a copy in memory, a file lets the system take back the pages that no call uses.
    #[expect(
        unsafe_code,
        reason = "loading native code cannot be checked by the compiler"
    )]
    fn deserialize(&self, native: &[u8]) -> wasmtime::Result<Component> {
        // SAFETY: this host's compiler made `native`, just now or into a folder that only its user can enter,
        // where it has passed its checksum. The copy loses its name once it is mapped, so nobody changes it.
        unsafe {
            match self.private_copy(native) {
                Ok(copy) => Component::deserialize_file(&self.engine, copy.path()),
                // A full disk must not stop calls.
                Err(_) => Component::deserialize(&self.engine, native),
            }
        }
    }

    fn private_copy(&self, native: &[u8]) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(native)?;
        Ok(file)
    }

    /// Held until dropped, against every other process.
    pub fn lock(&self) -> io::Result<File> {
        let file = File::create(self.folder.join("lock"))?;
        file.lock()?;
        Ok(file)
    }

    pub fn prune(&self) -> io::Result<()> {
        make_folder(&self.folder)?;
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let path = entry.path();
            let is_native = path
                .extension()
                .is_some_and(|extension| extension == "cwasm");
            // A process that is killed leaves its private copy behind.
            let is_temporary = entry.file_name().to_string_lossy().starts_with(".tmp");
            let last_read = entry.metadata().and_then(|file| file.modified());
            let is_unused =
                last_read.is_ok_and(|time| time.elapsed().is_ok_and(|unused| unused > KEPT_UNUSED));
            if (is_native || is_temporary) && is_unused {
                remove_with_checksum(&path)?;
            }
        }
        Ok(())
    }
}

/// Comes before each write too, as somebody may have cleared the cache by deleting it.
fn make_folder(folder: &Path) -> io::Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| io::Error::other(format!("cannot make {}: {error}", folder.display())))
}

fn remove_with_checksum(path: &Path) -> io::Result<()> {
    for file in [&checksum_path(path), path] {
        match fs::remove_file(file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

fn checksum_path(native: &Path) -> PathBuf {
    native.with_extension("sha256")
}
