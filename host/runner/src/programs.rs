//! From a digest to a program that is ready to run.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolbay_limits::Tasks;
use toolbay_model::{Code, Digest, Error, Install, Limits, Result, boxed};
use toolbay_sandbox::{Program, Recipe, Sandbox, Script};
use toolbay_store::CodeStore;

const LOAD_TIMEOUT: Duration = Duration::from_secs(10);
const PRUNE_INTERVAL: Duration = Duration::from_hours(1);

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

impl Provider {
    pub fn new(component: &'static [u8]) -> Self {
        Self {
            component,
            digest: Digest::of(component),
        }
    }
}

#[derive(Clone, Copy)]
pub struct BuiltInProviders {
    pub agent: Provider,
    pub mcp: Provider,
    pub openapi: Provider,
    pub skill: Provider,
    /// The JavaScript engine, which runs only as a snapshot with a tenant's script loaded.
    pub script: Provider,
    /// The same with locale data, which would treble the size of every other snapshot.
    pub script_with_intl: Provider,
}

impl BuiltInProviders {
    fn run_as_they_are(&self) -> [Provider; 4] {
        [self.openapi, self.agent, self.skill, self.mcp]
    }
}

/// A stored script. It has all that it imports, so it runs the same under a later toolbay.
#[derive(Serialize, Deserialize)]
pub struct Bundle {
    pub form: String,
    pub code: String,
    pub places: Box<RawValue>,
}

impl Bundle {
    /// Stored code is either a bundle, as JSON, or a component.
    pub fn is_in(content: &[u8]) -> bool {
        content.starts_with(b"{")
    }
}

pub struct Programs {
    sandbox: Sandbox,
    store: CodeStore,
    built_in: BuiltInProviders,
    limits: Limits,
}

impl Programs {
    pub fn start(
        sandbox: Sandbox,
        store: CodeStore,
        built_in: BuiltInProviders,
        limits: Limits,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let programs = Arc::new(Self {
            sandbox,
            store,
            built_in,
            limits,
        });
        let warming = Arc::clone(&programs);
        tasks.in_background(async move { warming.compile_built_ins().await });
        tasks.repeat(PRUNE_INTERVAL, &programs, |programs| async move {
            Ok(programs.sandbox.prune_cache().await?)
        });
        programs
    }

    pub fn built_in(&self) -> &BuiltInProviders {
        &self.built_in
    }

    /// What runs when one of the install's tools is called.
    pub async fn of_install(&self, install: &Install) -> Result<Program> {
        match install.code {
            Some(code) => match self.sandbox.loaded_program(self.key_of_code(code)) {
                Some(program) => Ok(program),
                None => self.tenant_code(code, None).await,
            },
            None => match self.sandbox.loaded_program(install.source.component) {
                Some(program) => Ok(program),
                None => self.provider(install.source.component, None).await,
            },
        }
    }

    /// `unstored` is the component, when the store does not have it yet.
    #[boxed]
    pub async fn provider(&self, digest: Digest, unstored: Option<&[u8]>) -> Result<Program> {
        let recipe = async {
            let mut built_in = self.built_in.run_as_they_are().into_iter();
            let built_in = built_in.find(|provider| provider.digest == digest);
            let component = unstored.or(built_in.map(|provider| provider.component));
            self.content(digest, component).await.map(Recipe::Component)
        };
        self.sandbox.program(digest, recipe).await
    }

    /// `unstored` is the component or the bundle, when the store does not have it yet.
    #[boxed]
    pub async fn tenant_code(&self, digest: Digest, unstored: Option<&[u8]>) -> Result<Program> {
        let recipe = async {
            let content = self.content(digest, unstored).await?;
            if Bundle::is_in(&content) {
                self.snapshot_recipe(&content)
            } else {
                Ok(Recipe::Component(content))
            }
        };
        self.sandbox.program(self.key_of_code(digest), recipe).await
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

    fn snapshot_recipe(&self, bundle: &[u8]) -> Result<Recipe> {
        let Bundle { form, code, places } =
            serde_json::from_slice(bundle).map_err(Error::internal)?;
        let engine = if USES_LOCALES.is_match(&code) {
            self.built_in.script_with_intl
        } else {
            self.built_in.script
        };
        let script = Script {
            form,
            code,
            places: places.get().to_owned(),
            timeout: self.limits.listing_timeout.min(LOAD_TIMEOUT),
            memory_bytes: self.limits.call_memory_bytes,
        };
        Ok(Recipe::Snapshot {
            engine: engine.component,
            script,
        })
    }

    async fn compile_built_ins(&self) -> Result<()> {
        for provider in self.built_in.run_as_they_are() {
            self.provider(provider.digest, None).await?;
        }
        Ok(self
            .sandbox
            .prepare_engine(self.built_in.script.component)
            .await?)
    }
}
