//! Skills: a view of the installs of source `skill`.

mod folder;
mod front_matter;

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use folder::{ARCHIVE_FILE, FileOutline, MAIN_FILE, PublishedSkill, SkillOutline};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use toolbay_limits::{Cache, Caches, KeyedLock, Weigh, briefly, keep, off_thread};
use toolbay_model::json::null_as_default;
use toolbay_model::{
    Admin, ByteSize, Caller, Code, Digest, Error, Install, Result, Slug, boxed, excerpt,
};
use toolbay_store::InstallStore;

use crate::built_in::slug;

use crate::key_scan::refuse_keys;
use crate::{InstallRequest, Installs};

pub const SKILL_SOURCE: &str = "skill";
/// Room for the names of the skill and of the file.
const RESULT_WRAPPING_BYTES: usize = 1024;

/// An empty field is one that was left out.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SkillRequest {
    #[serde(deserialize_with = "null_as_default")]
    name: String,
    #[serde(deserialize_with = "null_as_default")]
    description: String,
    #[serde(deserialize_with = "null_as_default")]
    content: String,
    #[serde(deserialize_with = "null_as_default")]
    files: BTreeMap<String, File>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a file must be text, or {base64}")]
enum File {
    Text(String),
    Bytes { base64: String },
}

impl File {
    /// The provider refuses base64 that does not decode.
    fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into_bytes(),
            Self::Bytes { base64 } => BASE64_STANDARD.decode(base64).unwrap_or_default(),
        }
    }
}

#[derive(Default, Deserialize)]
struct Declared {
    name: Option<String>,
    description: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Config {
    #[serde(default)]
    description: String,
    content: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<String, File>,
}

pub struct Skill {
    pub install: Install,
    pub description: String,
    pub content: String,
    /// The paths of its other files.
    pub files: Vec<String>,
}

impl SkillRequest {
    /// Takes missing content from the folder's SKILL.md, and a missing name or description from its front matter.
    fn completed(mut self) -> Result<Self> {
        let main_path = self
            .files
            .keys()
            .find(|path| path.eq_ignore_ascii_case(MAIN_FILE))
            .cloned();
        if self.content.is_empty()
            && let Some(file) = main_path.and_then(|path| self.files.remove(&path))
        {
            self.content = String::from_utf8(file.into_bytes()).map_err(|_| {
                Code::InvalidRequest.because("SKILL.md is not UTF-8 text: save it as that")
            })?;
        }
        if self.name.is_empty() || self.description.is_empty() {
            let declared: Declared = front_matter::split(&self.content)?.declared;
            for (field, value) in [
                (&mut self.name, declared.name),
                (&mut self.description, declared.description),
            ] {
                if field.is_empty() {
                    value.unwrap_or_default().trim().clone_into(field);
                }
            }
        }
        if self.name.is_empty() {
            return Err(Code::InvalidName.because(
                "a skill needs a `name`, in the request or in the content's front matter",
            ));
        }
        Ok(self)
    }
}

/// A config of the wrong shape is the schema's to refuse.
pub(crate) fn check_config(config: &str, max_result_bytes: usize) -> Result<()> {
    let Ok(Config {
        description,
        content,
        files,
    }) = serde_json::from_str(config)
    else {
        return Ok(());
    };
    let own = [
        (MAIN_FILE.to_owned(), File::Text(content)),
        ("the description".to_owned(), File::Text(description)),
    ];
    own.into_iter().chain(files).try_for_each(|(path, file)| {
        check_fits_a_result(&path, &file, max_result_bytes)?;
        refuse_keys(
            &path,
            file.into_bytes(),
            "every agent that loads the skill would read it, so take it out",
        )
    })
}

/// An agent reads a file as the result of a call, in which it is JSON text or base64.
fn check_fits_a_result(path: &str, file: &File, max_result_bytes: usize) -> Result<()> {
    let bytes = serde_json::to_vec(file).map_err(Error::internal)?.len() + RESULT_WRAPPING_BYTES;
    if bytes > max_result_bytes {
        return Err(Code::TooLarge.because(format!(
            "{:?} would be {bytes} bytes as a result, and a result is limited to {}: no agent could read it",
            excerpt(path, 200),
            ByteSize(max_result_bytes)
        )));
    }
    Ok(())
}

struct CachedOutline(Arc<SkillOutline>);

impl Weigh for CachedOutline {
    fn heap_bytes(&self) -> usize {
        self.0.held_bytes()
    }
}

pub struct Skills {
    store: InstallStore,
    installs: Arc<Installs>,
    /// Both are by the digest of a skill's name and content.
    outlines: Cache<Digest, CachedOutline>,
    folders: Cache<Digest, PublishedSkill>,
    readings: KeyedLock<Digest>,
}

fn key_of(install: &Install) -> Digest {
    Digest::of_parts(&[install.name.as_str(), &install.settings.content])
}

impl Skills {
    pub(crate) fn new(store: InstallStore, installs: Arc<Installs>, caches: &Caches) -> Self {
        Self {
            store,
            installs,
            outlines: caches.make("skill outlines", 32),
            folders: caches.make("skills", 16),
            readings: KeyedLock::default(),
        }
    }

    /// That version of a skill, in the form that agents fetch. `None` when it has just been deleted.
    #[boxed]
    pub async fn folder(&self, install: &Install) -> Result<Option<Arc<PublishedSkill>>> {
        let key = key_of(install);
        if let Some(skill) = self.folders.get(&key) {
            keep(skill.heap_bytes()).await?;
            return Ok(Some(skill));
        }
        Ok(self
            .read_folder(install)
            .await?
            .map(|skill| self.folders.insert(key, skill)))
    }

    /// `None` when it has just been deleted.
    #[boxed]
    pub async fn outline(&self, install: &Install) -> Result<Option<Arc<SkillOutline>>> {
        let key = key_of(install);
        let claim = self.readings.lock(&key).await;
        let outline = match self.outlines.get(&key) {
            Some(cached) => Arc::clone(&cached.0),
            None => {
                let Some(PublishedSkill { outline, .. }) =
                    briefly(self.read_folder(install)).await?
                else {
                    return Ok(None);
                };
                self.outlines
                    .insert(key, CachedOutline(Arc::clone(&outline)));
                outline
            }
        };
        drop(claim);
        keep(outline.held_bytes()).await?;
        Ok(Some(outline))
    }

    /// The whole skill as one file: its SKILL.md or, when it has more, its archive.
    #[boxed]
    pub async fn artifact(
        &self,
        install: &Install,
        outline: &SkillOutline,
    ) -> Result<Option<FileOutline>> {
        if let [only] = &outline.files[..] {
            return Ok(Some(only.clone()));
        }
        let _claim = self.readings.lock(&key_of(install)).await;
        if let Some(archive) = outline.archive.get() {
            return Ok(Some(archive.clone()));
        }
        briefly(async {
            let Some(skill) = self.folder(install).await? else {
                return Ok(None);
            };
            let archive = FileOutline::of(ARCHIVE_FILE, skill.archive().await?);
            Ok(Some(outline.archive.get_or_init(|| archive).clone()))
        })
        .await
    }

    async fn read_folder(&self, install: &Install) -> Result<Option<PublishedSkill>> {
        let Some(config) = self.store.config(install).await? else {
            return Ok(None);
        };
        let name = install.name.clone();
        let publish =
            move || serde_json::from_str(&config).map(|config| PublishedSkill::new(name, config));
        off_thread(publish)
            .await?
            .map(Some)
            .map_err(Error::internal)
    }

    /// By name.
    #[boxed]
    pub async fn list(&self, caller: &Caller) -> Result<Vec<Skill>> {
        let mut skills = Vec::new();
        for install in self.installs.list(caller).await? {
            if install.source.name.as_str() == SKILL_SOURCE
                && install.org == *caller.org()
                && let Some(outline) = self.outline(&install).await?
            {
                skills.push(Skill {
                    install,
                    description: outline.given_description.clone(),
                    content: outline.given_content.clone(),
                    files: outline.files[1..]
                        .iter()
                        .map(|file| file.path.clone())
                        .collect(),
                });
            }
        }
        Ok(skills)
    }

    /// Replaces a skill of the same name.
    #[boxed]
    pub async fn put(&self, admin: &Admin, request: SkillRequest) -> Result<Skill> {
        let SkillRequest {
            name,
            description,
            content,
            files,
        } = request.completed()?;
        let edit = self
            .installs
            .edit(admin, &slug(SKILL_SOURCE), &Slug::parse(&name)?)
            .await?;
        let request = InstallRequest {
            config: Some(
                to_raw_value(&Config {
                    description,
                    content,
                    files,
                })
                .map_err(Error::internal)?,
            ),
            shared: edit.current.as_ref().is_some_and(|current| current.shared),
            ..InstallRequest::default()
        };
        let report = self.installs.write(admin, &edit, request).await?;
        read(report.install, &report.config.unwrap_or_default())
    }

    /// A skill that is not there is as good as deleted.
    #[boxed]
    pub async fn delete(&self, admin: &Admin, id: &str) -> Result<()> {
        let Ok(name) = Slug::parse(id) else {
            return Ok(());
        };
        match self
            .installs
            .delete(admin, &slug(SKILL_SOURCE), &name)
            .await
        {
            Err(error) if error.code == Code::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}

fn read(install: Install, config: &str) -> Result<Skill> {
    let Config {
        description,
        content,
        files,
    } = serde_json::from_str(config).map_err(Error::internal)?;
    Ok(Skill {
        install,
        description,
        content,
        files: files.into_keys().collect(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn complete(content: &str) -> Result<(String, String)> {
        let request = SkillRequest {
            content: content.to_owned(),
            ..SkillRequest::default()
        }
        .completed()?;
        assert_eq!(request.content, content);
        Ok((request.name, request.description))
    }

    #[test]
    fn block_scalars_are_read_beside_extra_keys() {
        let content = "---\nname: triage\ndescription: >\n  Sort\n  bugs\ntags: [a, b]\ncontent: 3\n---\nBody\n---\n";
        assert_eq!(
            complete(content).unwrap(),
            ("triage".to_owned(), "Sort bugs".to_owned())
        );
    }

    #[test]
    fn broken_front_matter_is_named() {
        assert!(
            complete("---\nname: a\n")
                .unwrap_err()
                .detail
                .contains("no closing")
        );
        assert!(
            complete("---\nname: a\ndescription: \"b\" c\n---\n")
                .unwrap_err()
                .detail
                .contains("line 3")
        );
        assert!(
            complete("no front matter")
                .unwrap_err()
                .detail
                .contains("needs a `name`")
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn saving_on_windows_changes_nothing(name in "[a-z][a-z0-9-]{5,20}", description in "[!-~é][ -~é]{0,40}[!-~]", body in "\\PC*") {
            let clean = format!("---\nname: {name}\ndescription: {}\n---\n{body}", serde_json::json!(description));
            let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
            prop_assert_eq!(complete(&clean).unwrap(), (name, description));
            prop_assert_eq!(complete(&saved).unwrap(), complete(&clean).unwrap());
        }
    }
}
