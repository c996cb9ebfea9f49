//! A tenant's own code: from the text that was submitted to what is stored.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolbay_limits::{SlotPool, keep, off_thread};
use toolbay_model::package::Package;
use toolbay_model::{ByteSize, Code, Digest, Error, MIB, OrgId, Result, excerpt};
use toolbay_runner::Bundle;
use toolbay_schema::Schemas;

use crate::key_scan::refuse_keys_in_code;
use crate::{BundleJob, Bundled, Bundler};

const MAX_SOURCE_BYTES: usize = 512 * 1024;
const MAX_FILES_BYTES: usize = 16 * MIB;
const ENTRIES: [&str; 4] = ["index.ts", "index.js", "src/index.ts", "src/index.js"];

/// The schema of a config that holds its install's code.
pub(crate) const CONFIG_WITH_CODE: &str = concat!(
    r#"{"type":"object","required":["source"],"properties":{"#,
    r#""source":{"type":"string","description":"TypeScript whose default export is (args, ctx) => output"},"#,
    r#""description":{"type":"string"},"inputSchema":{"type":"object"}}}"#,
);

/// What a script's exports are taken to be.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Form {
    Plugin,
    Function,
}

/// Source text that is within the limits, and whose entry is among its files.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Authored {
    entry: String,
    files: BTreeMap<String, String>,
}

impl Authored {
    pub fn of_source(source: String) -> Result<Self> {
        check_size("`source`", source.len(), MAX_SOURCE_BYTES)?;
        Ok(Self {
            entry: ENTRIES[0].to_owned(),
            files: [(ENTRIES[0].to_owned(), source)].into(),
        })
    }

    pub fn of_files(given: BTreeMap<String, String>) -> Result<Self> {
        check_size(
            "`files`",
            given
                .iter()
                .map(|(name, text)| name.len() + text.len())
                .sum(),
            MAX_FILES_BYTES,
        )?;
        let mut files = BTreeMap::new();
        for (name, text) in given {
            let path = name.strip_prefix("./").unwrap_or(&name).replace('\\', "/");
            if path.split('/').any(|step| matches!(step, "" | "." | ".."))
                || files.insert(path, text).is_some()
            {
                let name = excerpt(&name, 200);
                return Err(Code::InvalidRequest.because(format!(
                    "{name:?} in `files` must be a relative path with no `..`, given once"
                )));
            }
        }
        let only = files
            .keys()
            .next()
            .filter(|_| files.len() == 1)
            .map(String::as_str);
        let entry = ENTRIES
            .into_iter()
            .find(|entry| files.contains_key(*entry))
            .or(only)
            .map(str::to_owned);
        let entry = entry.ok_or_else(|| {
            Code::InvalidRequest.because(format!(
                "`files` needs an entry: one of {}",
                ENTRIES.join(", ")
            ))
        })?;
        Ok(Self { entry, files })
    }

    pub fn parse(stored: &str) -> Result<Self> {
        serde_json::from_str(stored).map_err(Error::internal)
    }

    pub fn into_files(self) -> BTreeMap<String, String> {
        self.files
    }

    pub fn source(&self) -> &str {
        self.files.get(&self.entry).map_or("", String::as_str)
    }
}

pub(crate) fn check_size(what: &str, bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit {
        return Err(Code::InvalidRequest.because(format!(
            "{what} is {bytes} bytes, and the limit is {}",
            ByteSize(limit)
        )));
    }
    Ok(())
}

/// The code of an install's next version.
pub(crate) struct TenantCode {
    pub digest: Digest,
    /// A component, or a [`Bundle`] as JSON. `None` when it is stored already.
    pub content: Option<Vec<u8>>,
    /// An [`Authored`] or, for a server from npm, the versions in its bundle, as JSON.
    pub authored: Option<String>,
    pub package: Option<Package>,
}

impl TenantCode {
    pub fn of_component(component: Vec<u8>) -> Result<Self> {
        if Bundle::is_in(&component) {
            return Err(Code::InvalidComponent.because(
                "this is not WebAssembly: send source text to POST /v1/tools/plugins/build",
            ));
        }
        Ok(Self {
            digest: Digest::of(&component),
            content: Some(component),
            authored: None,
            package: None,
        })
    }
}

#[derive(Deserialize)]
struct WithSource {
    source: String,
}

pub(crate) struct BundledCode {
    pub code: TenantCode,
    pub javascript_bytes: usize,
}

pub(crate) struct CodeBuilder {
    bundler: Bundler,
    schemas: Arc<Schemas>,
    max_bytes: usize,
    slots: Arc<SlotPool>,
}

impl CodeBuilder {
    pub fn new(
        bundler: Bundler,
        schemas: Arc<Schemas>,
        slots: Arc<SlotPool>,
        max_bytes: usize,
    ) -> Self {
        Self {
            bundler,
            schemas,
            max_bytes,
            slots,
        }
    }

    pub fn folder(&self) -> &Path {
        self.bundler.folder()
    }

    pub async fn run_bundler(&self, org: &OrgId, job: &BundleJob<'_>) -> Result<Bundled> {
        let slot = self.slots.take(org).await?;
        let bundled = self.bundler.bundle(job).await?;
        drop(slot);
        keep(3 * bundled.code.len()).await?;
        if bundled.code.len() > self.max_bytes {
            let fault = format!(
                "the bundle is over the limit of {}",
                ByteSize(self.max_bytes)
            );
            return Err(Error::of_build(vec![fault.into()]));
        }
        Ok(bundled)
    }

    pub async fn bundle(&self, org: &OrgId, authored: Authored, form: Form) -> Result<BundledCode> {
        let authored = off_thread(move || {
            for (name, text) in &authored.files {
                refuse_keys_in_code(name, text)?;
            }
            Ok::<_, Error>(authored)
        });
        let authored = authored.await??;
        let bundled = self
            .run_bundler(
                org,
                &BundleJob::Submitted {
                    files: &authored.files,
                    entry: &authored.entry,
                },
            )
            .await?;
        let javascript_bytes = bundled.code.len();

        let form = match form {
            Form::Plugin => "plugin",
            Form::Function => "function",
        };
        let bundle = Bundle {
            form: form.to_owned(),
            code: bundled.code,
            places: bundled.places.unwrap_or_default(),
            launch: None,
        };
        let content = serde_json::to_vec(&bundle).map_err(Error::internal)?;
        let code = TenantCode {
            digest: Digest::of(&content),
            content: Some(content),
            authored: Some(serde_json::to_string(&authored).map_err(Error::internal)?),
            package: None,
        };
        Ok(BundledCode {
            code,
            javascript_bytes,
        })
    }

    /// Bundles the `source` of a function's config.
    pub async fn bundle_config(&self, org: &OrgId, config: &str) -> Result<TenantCode> {
        let schema = self
            .schemas
            .compiled(Digest::of(CONFIG_WITH_CODE), CONFIG_WITH_CODE)
            .await?
            .map_err(Error::internal)?;
        schema
            .check(config, "the config", Code::InvalidConfig)
            .await?;
        let WithSource { source } = serde_json::from_str(config).map_err(Error::internal)?;
        let authored = Authored::of_source(source)?;
        Ok(self.bundle(org, authored, Form::Function).await?.code)
    }
}
