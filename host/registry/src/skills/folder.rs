//! A skill as a folder, in the form that agents fetch.

use std::sync::{Arc, OnceLock};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Map, Value};
use toolbay_limits::{Weigh, off_thread};
use toolbay_model::{Digest, Error, Result, Slug};

use super::{Config, front_matter};

pub const MAIN_FILE: &str = "SKILL.md";

pub struct PublishedSkill {
    pub name: Slug,
    pub description: String,
    pub front_matter: Map<String, Value>,
    /// SKILL.md comes first.
    pub files: Vec<PublishedFile>,
    archive: OnceLock<PublishedFile>,
}

pub struct PublishedFile {
    pub path: String,
    pub bytes: Vec<u8>,
    pub digest: Digest,
}

impl PublishedFile {
    fn new(path: String, bytes: Vec<u8>) -> Self {
        Self {
            path,
            digest: Digest::of(&bytes),
            bytes,
        }
    }
}

impl Weigh for PublishedSkill {
    fn bytes(&self) -> usize {
        2 * self
            .files
            .iter()
            .map(|file| file.bytes.len())
            .sum::<usize>()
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
            .map(|(path, file)| PublishedFile::new(path, file.into_bytes()));
        let files = std::iter::once(PublishedFile::new(MAIN_FILE.to_owned(), main.into_bytes()))
            .chain(others)
            .collect();
        Self {
            name,
            description,
            front_matter,
            files,
            archive: OnceLock::new(),
        }
    }

    /// The whole skill as one file: its SKILL.md or, when it has more, a tar.gz of the same bytes every time.
    pub async fn artifact(self: &Arc<Self>) -> Result<&PublishedFile> {
        if let [only] = &self.files[..] {
            return Ok(only);
        }
        if let Some(archive) = self.archive.get() {
            return Ok(archive);
        }
        let skill = Arc::clone(self);
        let bytes = off_thread(move || pack(&skill.files))
            .await?
            .map_err(Error::internal)?;
        Ok(self
            .archive
            .get_or_init(|| PublishedFile::new("skill.tar.gz".to_owned(), bytes)))
    }
}

fn pack(files: &[PublishedFile]) -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for PublishedFile { path, bytes, .. } in files {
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
