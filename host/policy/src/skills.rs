//! The skills that a project has activated, as agents fetch them.

use std::sync::Arc;

use toolbay_model::{Caller, Result, boxed};
use toolbay_registry::{PublishedSkill, SKILL_SOURCE, Skills};

use crate::{ToolLists, ToolQuery};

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
        let query = ToolQuery {
            source: Some(SKILL_SOURCE.to_owned()),
            only_activated: true,
            ..ToolQuery::default()
        };
        let mut published = Vec::new();
        for row in tools.page(&query).await?.items {
            // A skill with a price is had only by calling it.
            if row.tool.price.is_none() && only.is_none_or(|name| name == row.install.name.as_str())
            {
                published.extend(self.skills.folder(row.install).await?);
            }
        }
        Ok(published)
    }
}
