//! Programs as native code: those that are loaded, and the queue in which orgs take turns to compile the others.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use toolbay_limits::{Cache, Caches, Job, KeyedLock, SlotPool, Weigh, briefly, keep};
use toolbay_model::{Digest, Limits, MIB, OrgId, Result};
use toolbay_sandbox::{Program, Recipe, Sandbox};

/// Each loaded program holds a file descriptor, so their number is bounded as well as their size.
const MAX_LOADED: usize = 256;
const LEAST_BYTES: usize = 2 * MIB;

/// Whose turn a compile takes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Maker {
    /// A built-in provider waits for no tenant.
    Host,
    /// Nor does the engine of scripts, but their code may use all of its stack.
    HostForScripts,
    Org(OrgId),
}

impl Maker {
    pub fn of_current_job() -> Self {
        let org = Job::current().and_then(|job| job.org().cloned());
        Self::Org(org.unwrap_or_default())
    }
}

struct Loaded(Program);

impl Weigh for Loaded {
    /// Its file is mapped, and calls touch only a part of it.
    fn heap_bytes(&self) -> usize {
        LEAST_BYTES.max(self.0.native_bytes() / 4)
    }
}

pub(super) struct CompiledPrograms {
    pub sandbox: Sandbox,
    loaded: Cache<Digest, Loaded>,
    slots: Arc<SlotPool>,
    /// So that an org's calls of one program take one place in the queue.
    queueing: KeyedLock<(Maker, Digest)>,
    making: KeyedLock<Digest>,
    renewals: AtomicU64,
}

impl CompiledPrograms {
    pub fn new(sandbox: Sandbox, slots: Arc<SlotPool>, caches: &Caches, limits: &Limits) -> Self {
        let bytes = (limits.memory_bytes / 8).min(MAX_LOADED * LEAST_BYTES);
        Self {
            sandbox,
            loaded: caches.make_of_size("programs", bytes),
            slots,
            queueing: KeyedLock::default(),
            making: KeyedLock::default(),
            renewals: AtomicU64::new(0),
        }
    }

    pub fn loaded(&self, key: Digest) -> Option<Program> {
        self.loaded.get(&key).map(|loaded| loaded.0.clone())
    }

    /// `recipe` is awaited only when the program has to be compiled, and its turn has come.
    pub async fn get(
        &self,
        key: Digest,
        maker: Maker,
        recipe: impl Future<Output = Result<Recipe>>,
    ) -> Result<Program> {
        let _place = self.queueing.lock(&(maker.clone(), key)).await;
        if let Some(program) = self.loaded(key) {
            return Ok(program);
        }
        briefly(async {
            let mut slot = None;
            if let Maker::Org(org) = &maker {
                match self.sandbox.compiled_bytes(key) {
                    Some(bytes) => keep(bytes).await?,
                    None => slot = Some(self.slots.take(org).await?),
                }
            }
            let program = self.make(key, &maker, recipe).await;
            drop(slot);
            program
        })
        .await
    }

    async fn make(
        &self,
        key: Digest,
        maker: &Maker,
        recipe: impl Future<Output = Result<Recipe>>,
    ) -> Result<Program> {
        let _claim = self.making.lock(&key).await;
        if let Some(program) = self.loaded(key) {
            return Ok(program);
        }
        let renewals = self.renewals.load(SeqCst);
        let mut program = match self.sandbox.load(key).await? {
            Some(program) => program,
            None => self.sandbox.compile(key, recipe.await?).await?,
        };
        if *maker == Maker::Host {
            program = program.with_shallow_stack();
        }
        self.loaded.insert(key, Loaded(program.clone()));
        // It may be of the old pool, which it would keep alive.
        if self.renewals.load(SeqCst) != renewals {
            self.loaded.remove(&key);
        }
        Ok(program)
    }

    /// Its file stays, and is loaded again when it is next wanted.
    pub fn unload(&self, key: Digest) {
        self.loaded.remove(&key);
    }

    pub async fn remove(&self, key: Digest) -> Result<()> {
        self.unload(key);
        Ok(self.sandbox.remove(key).await?)
    }

    pub async fn renew(&self) -> Result<()> {
        if self.sandbox.renew().await? {
            self.renewals.fetch_add(1, SeqCst);
            self.loaded.retain(|_| false);
        }
        Ok(())
    }
}
