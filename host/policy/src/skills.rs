//! The skills that a project has activated, as agents fetch them.

use std::collections::HashSet;
use std::sync::Arc;

use toolbay_model::{Caller, Install, Result, boxed};
use toolbay_registry::{PublishedSkill, SKILL_SOURCE, Skill, Skills};

use crate::{ProjectTools, ToolLists, ToolQuery};

pub struct PublishedSkills {
    lists: Arc<ToolLists>,
    skills: Arc<Skills>,
}

impl PublishedSkills {
    pub fn new(lists: Arc<ToolLists>, skills: Arc<Skills>) -> Arc<Self> {
        Arc::new(Self { lists, skills })
    }

    /// By their tools' names. `only` picks one.
    #[boxed]
    pub async fn of(
        &self,
        caller: &Caller,
        only: Option<&str>,
    ) -> Result<Vec<Arc<PublishedSkill>>> {
        let tools = self.lists.of(caller).await?;
        let mut published = Vec::new();
        for install in readable(&tools).await? {
            if only.is_none_or(|name| name == install.name.as_str()) {
                published.extend(self.skills.folder(install).await?);
            }
        }
        Ok(published)
    }

    /// All of the org's own, by name. A member gets the text only of those that they could fetch.
    #[boxed]
    pub async fn authored(&self, caller: &Caller) -> Result<Vec<Skill>> {
        let mut skills = self.skills.list(caller).await?;
        if !caller.is_admin() {
            let tools = self.lists.of(caller).await?;
            let versions: HashSet<_> = readable(&tools)
                .await?
                .map(|install| (&install.id, install.version))
                .collect();
            for skill in &mut skills {
                if !versions.contains(&(&skill.install.id, skill.install.version)) {
                    skill.content.clear();
                    skill.files.clear();
                }
            }
        }
        Ok(skills)
    }
}

async fn readable(tools: &ProjectTools) -> Result<impl Iterator<Item = &Install>> {
    let query = ToolQuery {
        source: Some(SKILL_SOURCE.to_owned()),
        only_activated: true,
        ..ToolQuery::default()
    };
    let activated = tools.page(&query).await?.items.into_iter();
    // A skill with a price is had only by calling it.
    Ok(activated
        .filter(|row| row.tool.price.is_none())
        .map(|row| row.install))
}
