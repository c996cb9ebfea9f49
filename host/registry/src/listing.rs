//! Reads a provider's answer to `list-tools`. A tool that would break a client is withheld with the
//! reason, and the others are kept as the very text that the provider sent.

mod items;

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};
use toolbay_model::{
    ByteSize, Code, Definition, Digest, Install, ItemKind, Limits, ListedTool, Origin, Result,
    SecretName, Tool, Withheld, excerpt, fingerprint_of, json,
};
use toolbay_schema::Schema;
use toolbay_store::Listing;

const MAX_INSTRUCTION_CHARACTERS: usize = 4000;
const MAX_SECRET_NAMES: usize = 256;
const MAX_ORIGINS: usize = 256;
const MAX_NAME_BYTES: usize = 1024;
const MAX_KEYWORD_BYTES: usize = 4096;
const MAX_OUTLINE_BYTES: usize = 32 * 1024;
/// A source cannot speak for the host about these.
const HOST_OWNED: [&str; 6] = [
    "source",
    "price",
    "activated",
    "dispatchable",
    "install",
    "shadows",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    #[serde(borrow, default)]
    prompts: Vec<Row<'a>>,
    #[serde(borrow, default)]
    resources: Vec<Row<'a>>,
    #[serde(borrow, default)]
    resource_templates: Vec<Row<'a>>,
    #[serde(borrow)]
    tools: Vec<Row<'a>>,
    #[serde(default)]
    withheld: Vec<Withheld>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    #[serde(borrow)]
    definition: &'a RawValue,
    #[serde(borrow)]
    binding: Option<&'a RawValue>,
    dispatchable: Option<bool>,
    #[serde(default)]
    keywords: String,
    #[serde(borrow)]
    result_outline: Option<&'a RawValue>,
}

type Members<'a> = IndexMap<String, &'a RawValue>;

/// Verdicts on schemas by their text, as many tools share one. One that passes may have been mended.
type Verdicts<'a> = HashMap<&'a str, Result<Option<Box<RawValue>>, String>>;

pub(crate) fn read(install: &Install, text: &str, limits: &Limits) -> Result<Listing> {
    let answer: Answer = serde_json::from_str(text).map_err(|error| {
        Code::InvalidResult.because(format!("the provider's listing is malformed: {error}"))
    })?;
    let count = answer.tools.len() + answer.withheld.len();
    let limit = limits.tools_per_install;
    if count > limit {
        return Err(Code::ResultTooLarge.because(format!(
            "it lists {count} tools, and the limit is {limit} an install"
        )));
    }
    let mut listing = Listing {
        digest: Digest::of(text),
        tools: Vec::new(),
        withheld: answer.withheld,
        result_outlines: HashMap::new(),
    };
    let mut names = HashSet::new();
    let mut verdicts = Verdicts::new();
    for row in answer.tools {
        let mut members: Members = serde_json::from_str(row.definition.get()).unwrap_or_default();
        let name: String = members
            .shift_remove("name")
            .and_then(|name| serde_json::from_str(name.get()).ok())
            .unwrap_or_default();
        let checked = check_name(&name)
            .and_then(|()| check_hints(&row))
            .and_then(|()| read_definition(members, &mut verdicts, limits));
        match checked.map(|definition| tool(install, &name, definition, &row)) {
            Ok(tool) if names.insert(tool.listed.name.clone()) => {
                if let Some(outline) = row.result_outline {
                    listing
                        .result_outlines
                        .insert(tool.listed.name.clone(), outline.get().to_owned());
                }
                listing.tools.push(tool);
            }
            Ok(_) => listing.withheld.push(Withheld {
                name,
                reason: "an earlier tool has the same name".to_owned(),
            }),
            Err(reason) => listing.withheld.push(Withheld { name, reason }),
        }
    }
    let others = [
        (ItemKind::Prompt, answer.prompts),
        (ItemKind::Resource, answer.resources),
        (ItemKind::Template, answer.resource_templates),
    ];
    for (kind, rows) in others {
        items::add(&mut listing, install, kind, &rows, &mut names, limits)?;
    }
    for withheld in &mut listing.withheld {
        *withheld = Withheld {
            name: excerpt(&withheld.name, 200),
            reason: excerpt(&withheld.reason, 1000),
        };
    }
    Ok(listing)
}

/// The APIs that a listing says its tools call, the secrets that they read, and what else it has to say.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Uses {
    prompts: Vec<IgnoredAny>,
    resources: Option<Vec<IgnoredAny>>,
    resource_templates: Vec<IgnoredAny>,
    pub origins: BTreeSet<Origin>,
    pub secrets: BTreeSet<String>,
    pub notes: Vec<String>,
    pub instructions: Option<String>,
}

impl Uses {
    pub fn has_prompts(&self) -> bool {
        !self.prompts.is_empty()
    }

    pub fn has_resources(&self) -> bool {
        self.resources.is_some() || !self.resource_templates.is_empty()
    }
}

pub(crate) fn uses(text: &str) -> Result<Uses> {
    let uses: Uses = serde_json::from_str(text).map_err(|error| {
        Code::InvalidResult.because(format!("the listing names a bad origin or secret: {error}"))
    })?;
    let names = uses
        .secrets
        .into_iter()
        .filter(|name| SecretName::parse(name).is_ok());
    Ok(Uses {
        origins: uses.origins.into_iter().take(MAX_ORIGINS).collect(),
        secrets: names.take(MAX_SECRET_NAMES).collect(),
        notes: uses.notes,
        instructions: uses
            .instructions
            .map(|text| excerpt(&text, MAX_INSTRUCTION_CHARACTERS)),
        prompts: uses.prompts,
        resources: uses.resources,
        resource_templates: uses.resource_templates,
    })
}

fn tool(install: &Install, original: &str, definition: Definition, row: &Row) -> Tool {
    let binding = row.binding.map_or("null", RawValue::get);
    let listed = ListedTool {
        install: install.id.clone(),
        name: install.listed_name(original),
        dispatchable: row.dispatchable.unwrap_or(true),
        fingerprint: fingerprint_of(&install.id, original, &definition, binding),
        definition,
        price: None,
        kind: ItemKind::Tool,
        keywords: row.keywords.replace('\0', " "),
    };
    Tool {
        listed,
        original: original.to_owned(),
        binding: binding.to_owned(),
    }
}

/// `what` is the kind of answer that a provider gave.
pub(crate) fn check_size(text: &str, what: &str, max_bytes: usize) -> Result<()> {
    if text.len() > max_bytes {
        return Err(Code::ResultTooLarge.because(format!(
            "the provider's {what} is over the limit of {}",
            ByteSize(max_bytes)
        )));
    }
    Ok(())
}

fn check_name(name: &str) -> Result<(), String> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.chars().any(char::is_control) {
        return Ok(());
    }
    Err(format!(
        "a definition needs a `name` of 1-{MAX_NAME_BYTES} bytes with no control character"
    ))
}

fn check_hints(row: &Row) -> Result<(), String> {
    if row.keywords.len() > MAX_KEYWORD_BYTES {
        return Err(format!(
            "`keywords` is over {}",
            ByteSize(MAX_KEYWORD_BYTES)
        ));
    }
    match row.result_outline.map(RawValue::get) {
        Some(outline) if outline.len() > MAX_OUTLINE_BYTES || !outline.starts_with('{') => {
            Err(format!(
                "`resultOutline` must be an object of at most {}",
                ByteSize(MAX_OUTLINE_BYTES)
            ))
        }
        _ => Ok(()),
    }
}

fn read_definition<'a>(
    mut members: Members<'a>,
    verdicts: &mut Verdicts<'a>,
    limits: &Limits,
) -> Result<Definition, String> {
    members.retain(|key, value| value.get() != "null" && !HOST_OWNED.contains(&key.as_str()));
    for (key, value) in &members {
        // It is shown three levels down in a list.
        if json::depth(value.get().as_bytes()) + 4 > limits.json_depth {
            return Err(format!(
                "`{}` would nest past the limit of {} levels",
                excerpt(key, 64),
                limits.json_depth
            ));
        }
        check_member(key, value.get())?;
    }
    let mut mended = Vec::new();
    // Clients compile output schemas as they list, and one that fails there fails the whole list.
    for key in ["inputSchema", "outputSchema"] {
        let Some(schema) = members.get(key).map(|&schema| schema.get()) else {
            continue;
        };
        let verdict = verdicts
            .entry(schema)
            .or_insert_with(|| Schema::usable(schema));
        let better = verdict
            .clone()
            .map_err(|reason| format!("`{key}` is not a usable JSON Schema: {reason}"))?;
        mended.extend(better.map(|schema| (key, schema)));
    }
    let mut members: Members = members;
    members.extend(
        mended
            .iter()
            .map(|(key, schema)| ((*key).to_owned(), &**schema)),
    );
    let input_schema = members.shift_remove("inputSchema").map(ToOwned::to_owned);

    // The description comes first. Stored pins cover this text, so its form never changes.
    let no_description = to_raw_value("").map_err(|error| error.to_string())?;
    let description = members
        .shift_remove("description")
        .unwrap_or(&no_description);
    let mut ordered = IndexMap::from([("description".to_owned(), description)]);
    ordered.extend(members);
    let members = to_raw_value(&ordered).map_err(|error| error.to_string())?;
    Ok(Definition {
        input_schema,
        members,
    })
}

/// Strict clients refuse a whole list for one member of the wrong type.
fn check_member(key: &str, text: &str) -> Result<(), String> {
    let object = || serde_json::from_str::<Map<String, Value>>(text).ok();
    let is_hint = |(key, value): (&String, &Value)| match key.as_str() {
        "title" => value.is_string(),
        "readOnlyHint" | "destructiveHint" | "idempotentHint" | "openWorldHint" => {
            value.is_boolean()
        }
        _ => true,
    };
    let (fits, wanted) = match key {
        "description" | "title" => (serde_json::from_str::<String>(text).is_ok(), "a string"),
        "inputSchema" => (
            object().is_some_and(|schema| schema.get("type").is_none_or(|kind| kind == "object")),
            "a JSON Schema of type `object`",
        ),
        "annotations" => (
            object().is_some_and(|hints| hints.iter().all(is_hint)),
            "an object whose hints are true or false",
        ),
        "outputSchema" | "_meta" | "execution" => (text.starts_with('{'), "an object"),
        "icons" => (
            serde_json::from_str::<Vec<Value>>(text).is_ok_and(|icons| {
                icons.iter().all(|icon| {
                    icon["src"].is_string() && icon.get("sizes").is_none_or(Value::is_array)
                })
            }),
            "an array of objects with a `src`, whose `sizes` is a list",
        ),
        _ => return Ok(()),
    };
    if fits {
        Ok(())
    } else {
        Err(format!("`{key}` must be {wanted}"))
    }
}
