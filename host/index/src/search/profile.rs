//! All that a tool says of itself, as plain text.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use indexmap::IndexSet;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use toolbay_model::{ListedTool, excerpt};

const MAX_PROSE_CHARACTERS: usize = 2000;
/// An argument is at level 1. Connectors have a level more than others, for `body`.
const NAMED_LEVELS: usize = 2;
const MAX_PARAMETERS: usize = 100;
const MAX_VALUES_AN_ENUM: usize = 12;
const MAX_VALUES: usize = 100;

/// The tags that API descriptions use, and the targets of links. Any other `<word>` is more likely a placeholder.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\]\([^)\s]*\)|https?://[^\s<>)]+|</?(?:a|b|br|code|em|i|li|ol|p|strong|ul)(?:\s[^<>]*)?/?>")
        .expect("the pattern is valid")
});

/// The start of a description, on one line and without its markup.
pub fn plain_prose(text: &str, max_characters: usize) -> String {
    let start = excerpt(text, MAX_PROSE_CHARACTERS.max(max_characters));
    let plain = MARKUP.replace_all(
        &start,
        |found: &regex::Captures| if found[0].starts_with(']') { "]" } else { " " },
    );
    excerpt(
        &plain.split_whitespace().collect::<Vec<_>>().join(" "),
        max_characters,
    )
}

#[derive(Default)]
pub(super) struct Profile {
    /// With the title.
    pub name: String,
    /// The description's first sentence.
    pub lead: String,
    pub rest: String,
    pub keywords: String,
    pub parameters: IndexSet<String>,
    pub about_parameters: String,
    /// Of its enums.
    pub values: IndexSet<String>,
    pub only_reads: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Members {
    title: String,
    description: String,
    annotations: Value,
}

impl Profile {
    pub fn of(tool: &ListedTool) -> Self {
        let Members {
            title,
            description,
            annotations,
        } = serde_json::from_str(tool.definition.members.get()).unwrap_or_default();
        let description = description.trim();
        let lead_ends = [". ", ".\n", "\n\n", "</p>"]
            .into_iter()
            .filter_map(|end| description.find(end));
        let (lead, rest) = description.split_at(lead_ends.min().unwrap_or(description.len()));
        let title = excerpt(annotations["title"].as_str().unwrap_or(&title), 200);
        let mut profile = Self {
            name: format!("{} {title}", tool.name),
            lead: plain_prose(lead, MAX_PROSE_CHARACTERS),
            rest: plain_prose(rest, MAX_PROSE_CHARACTERS),
            keywords: plain_prose(&tool.keywords, MAX_PROSE_CHARACTERS),
            only_reads: annotations["readOnlyHint"] == true,
            ..Self::default()
        };
        let schema = tool.definition.input_schema_text().unwrap_or("{}");
        profile.add_schema(&serde_json::from_str(schema).unwrap_or_default(), 0);
        profile
    }

    fn add_schema(&mut self, schema: &Value, level: usize) {
        let list = |key| schema[key].as_array().into_iter().flatten();
        for part in list("allOf")
            .chain(list("anyOf"))
            .chain(list("oneOf"))
            .chain(schema.get("items"))
        {
            self.add_schema(part, level);
        }
        let room = MAX_VALUES
            .saturating_sub(self.values.len())
            .min(MAX_VALUES_AN_ENUM);
        let values = list("enum")
            .chain(schema.get("const"))
            .filter_map(Value::as_str);
        self.values
            .extend(values.take(room).map(|value| excerpt(value, 64)));
        if level > NAMED_LEVELS {
            return;
        }
        if let Some(text) = schema["description"]
            .as_str()
            .filter(|_| self.about_parameters.len() < MAX_PROSE_CHARACTERS)
        {
            self.about_parameters += &(plain_prose(text, 200) + " ");
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if level < NAMED_LEVELS && self.parameters.len() < MAX_PARAMETERS {
                self.parameters.insert(excerpt(name, 64));
            }
            self.add_schema(property, level + 1);
        }
    }

    /// What its vector is made of. A change here has every vector made again, as each install is next listed.
    pub fn text_to_embed(&self) -> String {
        let description = excerpt(&format!("{}{}", self.lead, self.rest), 300);
        let parameters = self.parameters.iter().take(20);
        let takes = if self.parameters.is_empty() {
            String::new()
        } else {
            format!(" Takes {}.", excerpt(&words_of(parameters), 200))
        };
        let text = format!(
            "{}: {description}{takes} {}",
            words_of([&self.name]),
            excerpt(&self.keywords, 300)
        );
        text.trim_end().to_owned()
    }
}

/// `GetUser` and `user_id` give `get user id`.
fn words_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let spelled: Vec<_> = names.into_iter().map(|name| name.to_snake_case()).collect();
    let words: IndexSet<_> = spelled.iter().flat_map(|name| name.split('_')).collect();
    Vec::from_iter(words).join(" ")
}
