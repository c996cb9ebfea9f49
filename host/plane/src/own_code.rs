//! A tenant's own code: from the text that was submitted, to what is stored, to what the sandbox compiles.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolbay_model::{ByteSize, Code, Digest, Error, Install, MIB, Result, excerpt};
use toolbay_sandbox::{Program, Recipe, Script};

use crate::bundler::Job;
use crate::key_scan::refuse_keys_in_code;
use crate::{Plane, built_in, internal, off_thread};

const MAX_SOURCE_BYTES: usize = 512 * 1024;
const MAX_FILES_BYTES: usize = 16 * MIB;
const ENTRIES: [&str; 4] = ["index.ts", "index.js", "src/index.ts", "src/index.js"];
const LOAD_TIMEOUT: Duration = Duration::from_secs(10);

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

/// A stored script. It has all that it imports, so it runs the same under a later toolbay.
#[derive(Serialize, Deserialize)]
struct Bundle {
    form: String,
    code: String,
    places: Box<RawValue>,
}

/// The code of an install's next version.
pub(crate) struct OwnCode {
    pub digest: Digest,
    /// A component, or a [`Bundle`] as JSON. `None` when it is stored already.
    pub content: Option<Vec<u8>>,
    /// An [`Authored`], as JSON.
    pub authored: Option<String>,
}

impl OwnCode {
    pub fn of_component(component: Vec<u8>) -> Result<Self> {
        if is_bundle(&component) {
            return Err(Code::InvalidComponent.because(
                "this is not WebAssembly: send source text to POST /v1/tools/plugins/build",
            ));
        }
        Ok(Self {
            digest: Digest::of(&component),
            content: Some(component),
            authored: None,
        })
    }
}

fn is_bundle(content: &[u8]) -> bool {
    content.starts_with(b"{")
}

impl Plane {
    /// Also gives the size of the bundled JavaScript.
    pub(crate) async fn bundle(&self, authored: Authored, form: Form) -> Result<(OwnCode, usize)> {
        let scan = move || {
            authored
                .files
                .iter()
                .try_for_each(|(name, text)| refuse_keys_in_code(name, text))
                .map(|()| authored)
        };
        let authored = off_thread(scan).await??;
        let bundled = self
            .bundler
            .bundle(&Job::Submitted {
                files: &authored.files,
                entry: &authored.entry,
            })
            .await?;
        let (bytes, limit) = (bundled.code.len(), self.limits.upload_bytes);
        if bytes > limit {
            return Err(Error::of_build(vec![
                format!("the bundle is over the limit of {}", ByteSize(limit)).into(),
            ]));
        }
        let form = if matches!(form, Form::Function) {
            "function"
        } else {
            "plugin"
        }
        .to_owned();
        let bundle = Bundle {
            form,
            code: bundled.code,
            places: bundled.places.unwrap_or_default(),
        };
        let content = serde_json::to_vec(&bundle).map_err(internal)?;
        let authored = serde_json::to_string(&authored).map_err(internal)?;
        Ok((
            OwnCode {
                digest: Digest::of(&content),
                content: Some(content),
                authored: Some(authored),
            },
            bytes,
        ))
    }

    /// The code of that version, to be used again.
    pub(crate) async fn stored_code(&self, install: &Install) -> Result<Option<OwnCode>> {
        let Some(digest) = install.code else {
            return Ok(None);
        };
        Ok(Some(OwnCode {
            digest,
            content: None,
            authored: self.registry().authored(install).await?,
        }))
    }

    /// `unstored` is the content of the install's code, when the store does not have it yet.
    pub(crate) async fn own_program(
        &self,
        install: &Install,
        code: Digest,
        unstored: Option<&[u8]>,
    ) -> Result<Program> {
        // A snapshot holds the engine too, and is made again for a new one.
        let key = Digest::of_parts(&[
            code,
            built_in::named(&install.source.name)
                .map_or(&install.source, |own| &own.source)
                .component,
        ]);
        let recipe = async {
            let content = match unstored {
                Some(content) => content.to_vec(),
                None => self.blob(code).await?,
            };
            if is_bundle(&content) {
                self.snapshot_recipe(&content)
            } else {
                Ok(Recipe::Component(content))
            }
        };
        match self.sandbox.loaded_program(key) {
            Some(program) => Ok(program),
            None => Box::pin(self.sandbox.program(key, recipe)).await,
        }
    }

    fn snapshot_recipe(&self, bundle: &[u8]) -> Result<Recipe> {
        let Bundle { form, code, places } = serde_json::from_slice(bundle).map_err(internal)?;
        let (timeout, memory_bytes) = (
            self.limits.listing_timeout.min(LOAD_TIMEOUT),
            self.limits.call_memory_bytes,
        );
        let script = Script {
            form,
            code,
            places: places.get().to_owned(),
            timeout,
            memory_bytes,
        };
        Ok(Recipe::Snapshot {
            engine: built_in::SCRIPT_ENGINE,
            script,
        })
    }
}
