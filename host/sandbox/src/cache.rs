//! Native code on disk, by content and engine. It is the only place that native code is loaded from.
//! Every function here blocks.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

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
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(|error| {
                io::Error::other(format!("cannot make {}: {error}", folder.display()))
            })?;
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
        let path = self.path(digest);
        self.write_by_rename(&path, content)?;
        self.write_by_rename(&checksum_path(&path), Digest::of(content).as_ref())
    }

    /// The temporary file is beside its target, as a rename cannot cross file systems.
    fn write_by_rename(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let mut temporary = tempfile::NamedTempFile::new_in(&self.folder)?;
        temporary.write_all(content)?;
        temporary.persist(path)?;
        Ok(())
    }

    pub fn load(&self, digest: Digest) -> Option<Component> {
        // Reading the file checks that it is whole.
        self.read(digest)?;
        self.map(digest).ok()
    }

    /// The outer error is the disk's, and the inner one the component's.
    pub fn write_and_load(
        &self,
        digest: Digest,
        native: &[u8],
    ) -> io::Result<wasmtime::Result<Component>> {
        self.write(digest, native)?;
        Ok(self.map(digest))
    }

    #[expect(
        unsafe_code,
        reason = "loading native code cannot be checked by the compiler"
    )]
    fn map(&self, digest: Digest) -> wasmtime::Result<Component> {
        // SAFETY: both callers have just found the file whole. It was written by this host's compiler, into a
        // folder that only its user can enter. Entries are replaced by rename, so an open one never changes.
        unsafe { Component::deserialize_file(&self.engine, self.path(digest)) }
    }

    /// Held until dropped, against every other process.
    pub fn lock(&self) -> io::Result<File> {
        let file = File::create(self.folder.join("lock"))?;
        file.lock()?;
        Ok(file)
    }

    pub fn prune(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            let is_native = path
                .extension()
                .is_some_and(|extension| extension == "cwasm");
            if !is_native {
                continue;
            }
            let last_read = path.metadata()?.modified()?;
            if last_read.elapsed().is_ok_and(|unused| unused > KEPT_UNUSED) {
                fs::remove_file(&path)?;
                fs::remove_file(checksum_path(&path))?;
            }
        }
        Ok(())
    }
}

fn checksum_path(native: &Path) -> PathBuf {
    native.with_extension("sha256")
}
