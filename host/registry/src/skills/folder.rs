//! A skill as a folder, in the form that agents fetch.

use std::sync::{Arc, OnceLock};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Map, Value};
use toolbay_limits::{Weigh, off_thread};
use toolbay_model::{Digest, Error, Result, Slug};

use super::{Config, front_matter};

pub const MAIN_FILE: &str = "SKILL.md";
pub const ARCHIVE_FILE: &str = "skill.tar.gz";

/// What lists say of a skill. It is small, however large the skill's files are.
pub struct SkillOutline {
    pub name: Slug,
    pub description: String,
    pub front_matter: Map<String, Value>,
    /// SKILL.md comes first.
    pub files: Vec<FileOutline>,
    /// These two are as the author gave them.
    pub(super) given_description: String,
    pub(super) given_content: String,
    pub(super) archive: OnceLock<FileOutline>,
}

#[derive(Clone)]
pub struct FileOutline {
    pub path: String,
    pub size: usize,
    pub digest: Digest,
}

pub struct PublishedSkill {
    pub outline: Arc<SkillOutline>,
    /// In the order of the outline's files.
    pub contents: Vec<Vec<u8>>,
    archive: OnceLock<Vec<u8>>,
}

impl FileOutline {
    pub(super) fn of(path: &str, content: &[u8]) -> Self {
        Self {
            path: path.to_owned(),
            size: content.len(),
            digest: Digest::of(content),
        }
    }
}

impl SkillOutline {
    pub(super) fn held_bytes(&self) -> usize {
        let files: usize = self
            .files
            .iter()
            .map(|file| size_of::<FileOutline>() + file.path.len())
            .sum();
        // The front matter is a part of the content.
        1024 + files + 2 * (self.description.len() + self.given_content.len())
    }
}

impl Weigh for PublishedSkill {
    fn heap_bytes(&self) -> usize {
        self.outline.held_bytes() + 2 * self.contents.iter().map(Vec::len).sum::<usize>()
    }
}

impl PublishedSkill {
    /// Clients refuse a SKILL.md whose front matter differs from the list's. So where the author's does not give
    /// this name and description, or starts after a BOM, it is written again.
    pub(super) fn new(name: Slug, config: Config) -> Self {
        let Config {
            description,
            content,
            files,
        } = config;
        let split = front_matter::split::<Map<String, Value>>(&content).ok();
        let is_valid_yaml = split.as_ref().is_some_and(|split| split.is_valid_yaml);
        let mut front_matter = split.map(|split| split.declared).unwrap_or_default();
        let body = front_matter::body_of(&content);
        let given_description = description.clone();
        let description = if description.is_empty() {
            name.to_string()
        } else {
            description
        };
        let mut is_as_saved = is_valid_yaml && content.starts_with("---");
        for (key, value) in [("name", name.as_str()), ("description", &description)] {
            if front_matter
                .get(key)
                .and_then(Value::as_str)
                .is_none_or(|declared| declared.trim() != value)
            {
                front_matter.insert(key.to_owned(), value.into());
                is_as_saved = false;
            }
        }
        // JSON is YAML.
        let lines = front_matter.iter().map(|(key, value)| {
            let is_word = key
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'-')
                && key.len() > 1;
            format!(
                "{}: {value}\n",
                if is_word {
                    key.clone()
                } else {
                    Value::from(key.as_str()).to_string()
                }
            )
        });
        let main = if is_as_saved {
            content.clone()
        } else {
            format!("---\n{}---\n{body}", lines.collect::<String>())
        };
        let others = files
            .into_iter()
            .map(|(path, file)| (path, file.into_bytes()));
        let (files, contents) = std::iter::once((MAIN_FILE.to_owned(), main.into_bytes()))
            .chain(others)
            .map(|(path, content)| (FileOutline::of(&path, &content), content))
            .unzip();
        let outline = SkillOutline {
            name,
            description,
            front_matter,
            files,
            given_description,
            given_content: content,
            archive: OnceLock::new(),
        };
        Self {
            outline: Arc::new(outline),
            contents,
            archive: OnceLock::new(),
        }
    }

    /// The whole skill as a tar.gz, of the same bytes every time.
    pub async fn archive(self: &Arc<Self>) -> Result<&[u8]> {
        if let Some(archive) = self.archive.get() {
            return Ok(archive);
        }
        let skill = Arc::clone(self);
        let bytes = off_thread(move || pack(&skill))
            .await?
            .map_err(Error::internal)?;
        Ok(self.archive.get_or_init(|| bytes))
    }
}

fn pack(skill: &PublishedSkill) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (FileOutline { path, .. }, bytes) in skill.outline.files.iter().zip(&skill.contents) {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(if bytes.starts_with(b"#!") {
            0o755
        } else {
            0o644
        });
        header.set_mtime(0);
        archive.append_data(&mut header, path, bytes.as_slice())?;
    }
    archive.into_inner()?.finish()
}
