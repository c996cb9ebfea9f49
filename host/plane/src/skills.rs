//! Skills: a view of the installs of source `skill`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use toolbay_model::{Admin, Caller, Code, Install, Result, Slug, excerpt};

use crate::built_in::slug;
use crate::installs::null_as_default;
use crate::{InstallRequest, Plane, internal};

const SOURCE: &str = "skill";
const MAX_FRONT_MATTER_BYTES: usize = 64 * 1024;

/// An empty field is one that was left out.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct SkillRequest {
    #[serde(deserialize_with = "null_as_default")]
    name: String,
    #[serde(deserialize_with = "null_as_default")]
    description: String,
    #[serde(deserialize_with = "null_as_default")]
    content: String,
}

#[derive(Default, Deserialize)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Config {
    #[serde(default)]
    description: String,
    content: String,
}

pub struct Skill {
    pub install: Install,
    pub description: String,
    pub content: String,
}

impl SkillRequest {
    /// Takes a missing name or description from the content's front matter.
    fn completed(mut self) -> Result<Self> {
        if self.name.is_empty() || self.description.is_empty() {
            let declared = front_matter(&self.content)?;
            for (field, value) in [(&mut self.name, declared.name), (&mut self.description, declared.description)] {
                if field.is_empty() {
                    value.unwrap_or_default().trim().clone_into(field);
                }
            }
        }
        if self.name.is_empty() {
            return Err(
                Code::InvalidName.because("a skill needs a `name`, in the request or in the content's front matter")
            );
        }
        Ok(self)
    }
}

/// The YAML between a first line of `---` and the next such line.
fn front_matter(content: &str) -> Result<FrontMatter> {
    let refuse = |cause: &str| {
        Code::InvalidRequest
            .because(format!("the content's front matter {cause}. Mend it, or give `name` and `description` beside it"))
    };
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = content.trim_start_matches('\u{feff}').trim_start().lines();
    if !lines.next().is_some_and(is_fence) {
        return Ok(FrontMatter::default());
    }
    let length = lines.clone().position(is_fence).ok_or_else(|| refuse("has no closing `---` line"))?;
    // The leading line break stands for the fence, so that an error's line number is the file's.
    let yaml = lines.take(length).fold(String::from("\n"), |yaml, line| yaml + line + "\n");
    if yaml.len() > MAX_FRONT_MATTER_BYTES {
        return Err(refuse("is over the limit of 64 KiB"));
    }
    let parsed: Option<FrontMatter> = serde_saphyr::from_str(&yaml).map_err(|error| {
        refuse(&format!("is not valid YAML: {}", excerpt(&error.without_snippet().to_string(), 300)))
    })?;
    Ok(parsed.unwrap_or_default())
}

impl Plane {
    /// By name.
    pub async fn skills(&self, caller: &Caller) -> Result<Vec<Skill>> {
        let installs = self.registry().installs_with_config(caller.org(), &slug(SOURCE)).await?;
        installs.into_iter().map(|(install, config)| read(install, &config)).collect()
    }

    /// Replaces a skill of the same name.
    pub async fn put_skill(self: &Arc<Self>, admin: &Admin, request: SkillRequest) -> Result<Skill> {
        let SkillRequest { name, description, content } = request.completed()?;
        let (source, name) = (slug(SOURCE), Slug::parse(&name)?);
        let edit = self.edit(admin, &source, &name).await?;
        let request = InstallRequest {
            config: Some(to_raw_value(&Config { description, content }).map_err(internal)?),
            shared: edit.current.as_ref().is_some_and(|current| current.shared),
            ..InstallRequest::default()
        };
        self.write_install(admin, &edit, request).await?;
        let report = self.install(admin, &source, &name).await?;
        read(report.install, &report.config.unwrap_or_default())
    }

    /// A skill that is not there is as good as deleted.
    pub async fn delete_skill(&self, admin: &Admin, id: &str) -> Result<()> {
        let Ok(name) = Slug::parse(id) else { return Ok(()) };
        match self.delete_install(admin, &slug(SOURCE), &name).await {
            Err(error) if error.code == Code::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}

fn read(install: Install, config: &str) -> Result<Skill> {
    let Config { description, content } = serde_json::from_str(config).map_err(internal)?;
    Ok(Skill { install, description, content })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn complete(content: &str) -> Result<(String, String)> {
        let request = SkillRequest { content: content.to_owned(), ..SkillRequest::default() }.completed()?;
        assert_eq!(request.content, content);
        Ok((request.name, request.description))
    }

    #[test]
    fn block_scalars_and_extra_keys_are_read() {
        let content = "---\nname: triage\ndescription: >\n  Sort\n  bugs\ntags: [a, b]\ncontent: 3\n---\nBody\n---\n";
        assert_eq!(complete(content).unwrap(), ("triage".to_owned(), "Sort bugs".to_owned()));
    }

    #[test]
    fn broken_front_matter_is_named() {
        assert!(complete("---\nname: a\n").unwrap_err().detail.contains("no closing"));
        assert!(complete("---\nname: a\ndescription: b: c\n---\n").unwrap_err().detail.contains("line 3"));
        assert!(complete("no front matter").unwrap_err().detail.contains("needs a `name`"));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_bom_and_crlf_change_nothing(name in "[a-z][a-z0-9-]{5,20}", description in "[!-~é][ -~é]{0,40}[!-~]", body in "\\PC*") {
            let clean = format!("---\nname: {name}\ndescription: {}\n---\n{body}", serde_json::json!(description));
            let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
            prop_assert_eq!(complete(&clean).unwrap(), (name, description));
            prop_assert_eq!(complete(&saved).unwrap(), complete(&clean).unwrap());
        }
    }
}
