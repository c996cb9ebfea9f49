//! From a digest to a program that is ready to run.

mod compiled;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolbay_limits::{Caches, SlotPool, Tasks, off_thread};
use toolbay_model::{Code, Digest, Error, Install, Limits, MIB, Result, boxed};
use toolbay_sandbox::{Program, Recipe, Sandbox, Script};
use toolbay_store::CodeStore;

use self::compiled::{CompiledPrograms, Maker};

const LOAD_TIMEOUT: Duration = Duration::from_secs(10);
/// It loads nothing of a tenant's, so the limits on their code do not apply.
const SCRIPT_ENGINE_LOAD_TIMEOUT: Duration = Duration::from_mins(1);
const SCRIPT_ENGINE_LOAD_BYTES: usize = 256 * MIB;
/// A server from npm is large, and an org may have many that it seldom calls.
const IDLE_SERVER_KEPT_FOR: Duration = Duration::from_secs(30);
const MUCH_KEPT_BYTES: usize = 16 * MIB;
const PRUNE_INTERVAL: Duration = Duration::from_hours(1);
const SWEEP_INTERVAL: Duration = Duration::from_mins(1);
/// Long enough for a change to store the code that it has had compiled.
const UNUSED_CODE_KEPT_FOR: Duration = Duration::from_mins(5);

/// Code that only defines such a method, or changes case with no locale, does not match. What this
/// misses throws by name in the plain engine.
static USES_LOCALES: LazyLock<Regex> = LazyLock::new(|| {
    let uses = [
        r"(?-u:\b)(Intl|localeCompare)(?-u:\b)",
        r"toLocale(Date|Time)?String *[^= ]",
        r"toLocale(Lower|Upper)Case\([^)]",
    ];
    Regex::new(&uses.join("|")).expect("the pattern is valid")
});

/// A component that is built into the binary.
#[derive(Clone, Copy)]
pub struct Provider {
    pub component: &'static [u8],
    pub digest: Digest,
}

#[derive(Clone, Copy)]
pub struct BuiltInProviders {
    pub agent: Provider,
    pub graphql: Provider,
    pub mcp: Provider,
    pub openapi: Provider,
    pub redact: Provider,
    pub skill: Provider,
    /// The JavaScript engine, which runs only as a snapshot with a tenant's script loaded.
    pub script: Provider,
    /// The same with locale data, which would treble the size of every other snapshot.
    pub script_with_intl: Provider,
}

impl BuiltInProviders {
    fn run_as_they_are(&self) -> [Provider; 5] {
        [self.openapi, self.agent, self.skill, self.mcp, self.graphql]
    }
}

/// A stored script. It has all that it imports, so it runs the same under a later toolbay.
#[derive(Serialize, Deserialize)]
pub struct Bundle {
    pub form: String,
    pub code: String,
    pub places: Box<RawValue>,
    /// What an MCP server from npm is started with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<Box<RawValue>>,
}

impl Bundle {
    /// Stored code is either a bundle, as JSON, or a component.
    pub fn is_in(content: &[u8]) -> bool {
        content.starts_with(b"{")
    }
}

pub struct Programs {
    compiled: CompiledPrograms,
    store: CodeStore,
    built_in: BuiltInProviders,
    limits: Limits,
    /// The code that this host may have compiled, and when it was last wanted. Other hosts may share its cache
    /// folder, so it deletes only this.
    wanted: Mutex<HashMap<Digest, Instant>>,
    /// The code of the servers from npm that may be loaded, and when each was last wanted.
    servers: Mutex<HashMap<Digest, Instant>>,
}

impl Programs {
    pub fn start(
        sandbox: Sandbox,
        store: CodeStore,
        built_in: BuiltInProviders,
        limits: Limits,
        compile_slots: Arc<SlotPool>,
        caches: &Caches,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let programs = Arc::new(Self {
            compiled: CompiledPrograms::new(sandbox, compile_slots, caches, &limits),
            store,
            built_in,
            limits,
            wanted: Mutex::default(),
            servers: Mutex::default(),
        });
        let warming = Arc::clone(&programs);
        tasks.in_background(async move { warming.compile_built_ins().await });
        tasks.repeat(PRUNE_INTERVAL, &programs, |programs| async move {
            Ok(programs.compiled.sandbox.prune_cache().await?)
        });
        tasks.repeat(IDLE_SERVER_KEPT_FOR / 2, &programs, |programs| {
            programs.unload_idle_servers()
        });
        tasks.repeat(SWEEP_INTERVAL, &programs, |programs| async move {
            programs.sweep().await
        });
        programs
    }

    /// What the sandbox keeps of instances that have ended.
    pub fn idle_bytes(&self) -> usize {
        self.compiled.sandbox.idle_bytes()
    }

    /// Whether a server from npm has been built or called lately.
    pub fn has_servers(&self) -> bool {
        !self.servers.lock().is_empty()
    }

    pub fn most_stack_bytes(&self) -> usize {
        self.compiled.sandbox.most_stack_bytes()
    }

    /// Gives all that back to the system. Each program is loaded from the disk again when it is next called.
    #[boxed]
    pub async fn free_idle_instances(&self) -> Result<()> {
        self.compiled.renew().await
    }

    /// Deletes what was compiled of a tenant's code, unless an install runs it.
    #[boxed]
    pub async fn release(&self, code: Digest) -> Result<()> {
        if !self.store.is_in_use(code).await? {
            self.compiled.remove(self.key_of_code(code)).await?;
        }
        Ok(())
    }

    /// With the last of them goes the pool, if it has kept much of their memory.
    async fn unload_idle_servers(self: Arc<Self>) -> Result<()> {
        let idle: Vec<_> = self
            .servers
            .lock()
            .extract_if(|_, since| since.elapsed() > IDLE_SERVER_KEPT_FOR)
            .collect();
        if idle.is_empty() {
            return Ok(());
        }
        let programs = Arc::clone(&self);
        off_thread(move || {
            for (code, _) in idle {
                programs.compiled.unload(programs.key_of_code(code));
            }
        })
        .await?;
        if !self.has_servers() && self.idle_bytes() > MUCH_KEPT_BYTES {
            self.free_idle_instances().await?;
        }
        Ok(())
    }

    /// Finds what no change on this host has released: another replica's deletions, dry runs and old sources.
    async fn sweep(&self) -> Result<()> {
        let in_use: HashSet<_> = self.store.in_use().await?.into_iter().collect();
        let unused: Vec<_> = {
            let mut wanted = self.wanted.lock();
            wanted.extend(in_use.into_iter().map(|code| (code, Instant::now())));
            wanted
                .extract_if(|_, since| since.elapsed() > UNUSED_CODE_KEPT_FOR)
                .collect()
        };
        for (code, _) in unused {
            self.compiled.remove(code).await?;
            self.compiled.remove(self.key_of_code(code)).await?;
        }
        Ok(())
    }

    pub fn built_in(&self) -> &BuiltInProviders {
        &self.built_in
    }

    /// What runs when one of the install's tools is called with these arguments.
    pub async fn of_call(&self, install: &Install, arguments: &str) -> Result<Program> {
        if install.runs_scripts() {
            return self.for_script(arguments).await;
        }
        self.of_install(install).await
    }

    pub async fn of_install(&self, install: &Install) -> Result<Program> {
        if let Some(code) = install.code.filter(|_| install.runs_package()) {
            self.servers.lock().insert(code, Instant::now());
        }
        match install.code {
            Some(code) => match self.compiled.loaded(self.key_of_code(code)) {
                Some(program) => Ok(program),
                None => self.tenant_code(code, None).await,
            },
            None => match self.compiled.loaded(install.source.component) {
                Some(program) => Ok(program),
                None => self.provider(install.source.component, None).await,
            },
        }
    }

    /// Most hosts never use it, so it is compiled when it is first wanted.
    pub async fn redact(&self) -> Result<Program> {
        let digest = self.built_in.redact.digest;
        match self.compiled.loaded(digest) {
            Some(program) => Ok(program),
            None => self.provider(digest, None).await,
        }
    }

    /// Two snapshots serve all scripts. Either can run any, but the one with the formatters loaded is twice the size,
    /// and the other takes 0.3 s to load them. Like `redact`, each is made when it is first wanted.
    #[boxed]
    async fn for_script(&self, text: &str) -> Result<Program> {
        let preloaded = if text.contains("Intl") || text.contains("toLocale") {
            "Intl.NumberFormat; Intl.DateTimeFormat;"
        } else {
            ""
        };
        let engine = self.built_in.script_with_intl;
        let key = Digest::of_parts(&[b"scripts", preloaded.as_bytes(), engine.digest.as_ref()]);
        if let Some(program) = self.compiled.loaded(key) {
            return Ok(program);
        }
        let script = Script {
            form: "script".to_owned(),
            code: preloaded.to_owned(),
            places: "{}".to_owned(),
            launch: String::new(),
            timeout: SCRIPT_ENGINE_LOAD_TIMEOUT,
            memory_bytes: SCRIPT_ENGINE_LOAD_BYTES,
        };
        let recipe = async {
            Ok(Recipe::Snapshot {
                engine: engine.component,
                script,
            })
        };
        self.compiled.get(key, Maker::HostForScripts, recipe).await
    }

    /// `unstored` is the component, when the store does not have it yet.
    #[boxed]
    pub async fn provider(&self, digest: Digest, unstored: Option<&[u8]>) -> Result<Program> {
        let mut built_in = self
            .built_in
            .run_as_they_are()
            .into_iter()
            .chain([self.built_in.redact]);
        if let Some(provider) = built_in.find(|provider| provider.digest == digest) {
            let recipe = async { Ok(self.component_recipe(provider.component.to_vec())) };
            return self.compiled.get(digest, Maker::Host, recipe).await;
        }
        self.wanted.lock().insert(digest, Instant::now());
        let recipe = async { Ok(self.component_recipe(self.content(digest, unstored).await?)) };
        self.compiled
            .get(digest, Maker::of_current_job(), recipe)
            .await
    }

    /// `unstored` is the component or the bundle, when the store does not have it yet.
    #[boxed]
    pub async fn tenant_code(&self, digest: Digest, unstored: Option<&[u8]>) -> Result<Program> {
        let recipe = async {
            let content = self.content(digest, unstored).await?;
            if Bundle::is_in(&content) {
                let (engine, script) = self.engine_and_script(&content)?;
                if !script.launch.is_empty() {
                    self.servers.lock().insert(digest, Instant::now());
                }
                Ok(Recipe::Snapshot { engine, script })
            } else {
                Ok(self.component_recipe(content))
            }
        };
        self.wanted.lock().insert(digest, Instant::now());
        self.compiled
            .get(self.key_of_code(digest), Maker::of_current_job(), recipe)
            .await
    }

    /// A snapshot holds the engine too, and is made again for a new one.
    fn key_of_code(&self, code: Digest) -> Digest {
        Digest::of_parts(&[
            code,
            self.built_in.script.digest,
            self.built_in.script_with_intl.digest,
        ])
    }

    async fn content(&self, digest: Digest, at_hand: Option<&[u8]>) -> Result<Vec<u8>> {
        if let Some(content) = at_hand {
            return Ok(content.to_vec());
        }
        let deleted = || {
            Code::Conflict
                .because("the code was deleted or replaced this instant: nothing ran, so try again")
        };
        self.store.content(digest).await?.ok_or_else(deleted)
    }

    /// A bundle with its engine, as a component that needs nothing else.
    #[boxed]
    pub async fn component_of(&self, bundle: &[u8]) -> Result<Vec<u8>> {
        let (engine, script) = self.engine_and_script(bundle)?;
        Ok(self.compiled.sandbox.component_of(engine, script).await?)
    }

    fn component_recipe(&self, component: Vec<u8>) -> Recipe {
        Recipe::Component {
            component,
            engine: self.built_in.script.component,
        }
    }

    fn engine_and_script(&self, bundle: &[u8]) -> Result<(&'static [u8], Script)> {
        let Bundle {
            form,
            code,
            places,
            launch,
        } = serde_json::from_slice(bundle).map_err(Error::internal)?;
        let engine = if USES_LOCALES.is_match(&code) {
            self.built_in.script_with_intl
        } else {
            self.built_in.script
        };
        let mut script = Script {
            form,
            code,
            places: places.get().to_owned(),
            launch: String::new(),
            timeout: self.limits.listing_timeout.min(LOAD_TIMEOUT),
            memory_bytes: self.limits.call_memory_bytes,
        };
        if let Some(launch) = launch {
            launch.get().clone_into(&mut script.launch);
            script.timeout = self.limits.listing_timeout;
            script.memory_bytes = self.limits.listing_memory_bytes;
        }
        Ok((engine.component, script))
    }

    /// One that is on the disk already is loaded when it is first wanted.
    async fn compile_built_ins(&self) -> Result<()> {
        let sandbox = &self.compiled.sandbox;
        for provider in self.built_in.run_as_they_are() {
            if sandbox.compiled_bytes(provider.digest).is_none() {
                self.provider(provider.digest, None).await?;
            }
        }
        Ok(sandbox
            .prepare_engine(self.built_in.script.component)
            .await?)
    }
}
