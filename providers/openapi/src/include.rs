//! The config's `include`, which picks the operations to make tools of.

use std::collections::BTreeSet;

use serde::Deserialize;
use toolbay_sdk::{Failure, Result};

use crate::operation::Operation;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Include {
    /// Each is a tag, a path or an operation's id.
    Any(Vec<String>),
    ByKind {
        #[serde(default)]
        tags: Vec<String>,
        #[serde(default)]
        paths: Vec<String>,
        #[serde(default)]
        operations: Vec<String>,
    },
}

impl Default for Include {
    fn default() -> Self {
        Self::Any(Vec::new())
    }
}

impl Include {
    /// An entry that picks nothing is a mistake, and is refused.
    pub fn pick<'a>(&self, operations: Vec<Operation<'a>>) -> Result<Vec<Operation<'a>>> {
        let entries = self.entries();
        let mut unused: BTreeSet<_> = entries.all().collect();
        if unused.is_empty() {
            return Ok(operations);
        }
        let mut picked = Vec::new();
        for operation in operations {
            let matching = entries.matching(&operation);
            if !matching.is_empty() {
                picked.push(operation);
            }
            for entry in matching {
                unused.remove(entry);
            }
        }
        match unused.first() {
            Some(entry) => Err(Failure::invalid_config(format!(
                "{entry:?} in `include` matches no tag, path or operation"
            ))),
            None => Ok(picked),
        }
    }

    fn entries(&self) -> Entries<'_> {
        match self {
            Self::Any(entries) => Entries {
                tags: entries,
                paths: entries,
                operations: entries,
            },
            Self::ByKind {
                tags,
                paths,
                operations,
            } => Entries {
                tags,
                paths,
                operations,
            },
        }
    }
}

struct Entries<'a> {
    tags: &'a [String],
    paths: &'a [String],
    operations: &'a [String],
}

impl<'a> Entries<'a> {
    fn all(&self) -> impl Iterator<Item = &'a String> {
        self.tags.iter().chain(self.paths).chain(self.operations)
    }

    fn matching(&self, operation: &Operation) -> Vec<&'a String> {
        let by_tag = self.tags.iter().filter(|tag| operation.has_tag(tag));
        let by_path = self
            .paths
            .iter()
            .filter(|path| match path.strip_suffix('*') {
                Some(start) => operation.path.starts_with(start),
                None => operation.path == *path,
            });
        let route = format!("{} {}", operation.method.to_uppercase(), operation.path);
        let by_name = self.operations.iter().filter(|name| {
            operation.name == **name || operation.id() == Some(name) || route == **name
        });
        by_tag.chain(by_path).chain(by_name).collect()
    }
}
