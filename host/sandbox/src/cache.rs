//! Native code on disk, by content and engine. It is the only place that native code is loaded from.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tokio::task::spawn_blocking;
use toolbay_model::{Code, Digest, Result};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::internal;

const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

pub(crate) struct NativeCache {
    folder: PathBuf,
    engine_tag: u64,
}

impl NativeCache {
    pub fn open(folder: PathBuf, engine: &Engine) -> io::Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(|error| io::Error::other(format!("cannot make {}: {error}", folder.display())))?;
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self { folder, engine_tag: hasher.finish() })
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(format!("{digest}-{:016x}.cwasm", self.engine_tag))
    }

    /// `None` when it is missing or damaged: either way it is compiled again.
    pub async fn load(&self, engine: &Engine, digest: Digest) -> Option<Component> {
        let (engine, path) = (engine.clone(), self.path(digest));
        spawn_blocking(move || check_whole(&path).and_then(|()| deserialize(&engine, &path).ok())).await.ok()?
    }

    /// `native` is what this host's compiler has just made.
    pub async fn store(&self, engine: &Engine, digest: Digest, native: Vec<u8>) -> Result<Component> {
        let (engine, folder, path) = (engine.clone(), self.folder.clone(), self.path(digest));
        let work = move || {
            write_by_rename(&folder, &path, &native).map_err(internal)?;
            write_by_rename(&folder, &checksum_path(&path), Digest::of(&native).as_ref()).map_err(internal)?;
            deserialize(&engine, &path)
                .map_err(|error| Code::InvalidComponent.because(format!("the component does not load: {error:#}")))
        };
        spawn_blocking(work).await.map_err(internal)?
    }

    pub async fn prune(&self) {
        let folder = self.folder.clone();
        let work = move || -> io::Result<()> {
            for entry in fs::read_dir(folder)? {
                let path = entry?.path();
                let is_native = path.extension().is_some_and(|extension| extension == "cwasm");
                if is_native && path.metadata()?.modified()?.elapsed().is_ok_and(|unused| unused > KEPT_UNUSED) {
                    fs::remove_file(&path)?;
                    fs::remove_file(checksum_path(&path))?;
                }
            }
            Ok(())
        };
        if let Ok(Err(error)) = spawn_blocking(work).await {
            tracing::warn!(%error, "cannot prune the compile cache");
        }
    }
}

fn checksum_path(native: &Path) -> PathBuf {
    native.with_extension("sha256")
}

/// `None` unless the file matches its checksum. Its time then says when it was last used.
fn check_whole(path: &Path) -> Option<()> {
    let mut file = File::open(path).ok()?;
    let mut native = Vec::new();
    file.read_to_end(&mut native).ok()?;
    (fs::read(checksum_path(path)).ok()? == Digest::of(native).as_ref()).then_some(())?;
    file.set_modified(SystemTime::now()).ok()
}

/// The temporary file is beside its target, as a rename cannot cross file systems.
fn write_by_rename(folder: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
    temporary.write_all(content)?;
    Ok(temporary.persist(path).map(drop)?)
}

#[expect(unsafe_code, reason = "loading native code cannot be checked by the compiler")]
fn deserialize(engine: &Engine, path: &Path) -> wasmtime::Result<Component> {
    // SAFETY: the file was written by this host's compiler, into a folder that only its user can
    // enter, and is whole. Entries are replaced by rename, so an open one never changes.
    unsafe { Component::deserialize_file(engine, path) }
}
