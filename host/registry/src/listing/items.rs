//! The prompts, resources and templates of a listing.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use toolbay_model::{
    Code, Install, ItemKind, Limits, ListedTool, Result, Tool, ToolName, Withheld, fingerprint_of,
};
use toolbay_store::Listing;

use super::{Members, Row, Verdicts, check_name, read_definition};

const MAX_URI_BYTES: usize = 2048;
const MAX_VARIABLES: usize = 32;

/// Strict clients refuse a whole list for one member of the wrong type, so each that they know is read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Declared {
    name: String,
    uri: Option<String>,
    uri_template: Option<String>,
    arguments: Option<Vec<Argument>>,
    #[serde(rename = "mimeType")]
    _media_type: Option<String>,
    #[serde(rename = "size")]
    _size: Option<f64>,
    annotations: Option<Annotations>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Annotations {
    #[serde(default)]
    audience: Vec<String>,
    #[serde(default)]
    priority: f64,
    #[serde(default = "any_time")]
    last_modified: String,
}

fn any_time() -> String {
    "1970-01-01T00:00:00Z".to_owned()
}

impl Annotations {
    fn are_well_formed(&self) -> bool {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?-u)^\d{4}-[01]\d-[0-3]\dT[0-2]\d:[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)$",
            )
            .expect("the pattern is valid")
        });
        self.audience
            .iter()
            .all(|role| role == "user" || role == "assistant")
            && (0.0..=1.0).contains(&self.priority)
            && TIME.is_match(&self.last_modified)
    }
}

/// It is listed without its nulls, which those clients refuse too.
#[derive(Serialize, Deserialize)]
struct Argument {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    required: Option<bool>,
}

pub(super) fn add(
    listing: &mut Listing,
    install: &Install,
    kind: ItemKind,
    rows: &[Row],
    names: &mut HashSet<ToolName>,
    limits: &Limits,
) -> Result<()> {
    if rows.len() > limits.tools_per_install {
        return Err(Code::ResultTooLarge.because(format!(
            "it lists {} of the kind {}, and the limit is {}",
            rows.len(),
            kind.as_str(),
            limits.tools_per_install
        )));
    }
    let mut uses_of_names = HashMap::<String, usize>::new();
    for declared in rows
        .iter()
        .filter_map(|row| serde_json::from_str::<Declared>(row.definition.get()).ok())
    {
        *uses_of_names.entry(declared.name).or_default() += 1;
    }
    for row in rows {
        match read(install, kind, row, names, &uses_of_names, limits) {
            Ok(item) => listing.tools.push(item),
            Err(reason) => {
                let definition: Value =
                    serde_json::from_str(row.definition.get()).unwrap_or_default();
                let name = definition["name"].as_str().unwrap_or_default().to_owned();
                listing.withheld.push(Withheld {
                    name,
                    reason: format!("as a {}, {reason}", kind.as_str()),
                });
            }
        }
    }
    Ok(())
}

fn read(
    install: &Install,
    kind: ItemKind,
    row: &Row,
    names: &mut HashSet<ToolName>,
    uses_of_names: &HashMap<String, usize>,
    limits: &Limits,
) -> Result<Tool, String> {
    let declared: Declared = serde_json::from_str(row.definition.get())
        .map_err(|error| format!("it is malformed: {error}"))?;
    check_name(&declared.name)?;
    if !declared
        .annotations
        .as_ref()
        .is_none_or(Annotations::are_well_formed)
    {
        return Err("in its `annotations`, `priority` must be from 0 to 1, `audience` a list of roles, and `lastModified` a time with its zone".to_owned());
    }
    let arguments = to_raw_value(&declared.arguments).map_err(|error| error.to_string())?;
    let uri = match kind {
        ItemKind::Resource => Some(checked_uri(declared.uri.as_deref(), "uri")?),
        ItemKind::Template => Some(checked_uri(
            declared.uri_template.as_deref(),
            "uriTemplate",
        )?),
        ItemKind::Prompt | ItemKind::Tool => None,
    };
    let mut members: Members = serde_json::from_str(row.definition.get()).unwrap_or_default();
    members.retain(|key, _| !["name", "inputSchema", "outputSchema"].contains(&key.as_str()));
    members.insert("arguments".to_owned(), &arguments);
    let mut definition = read_definition(members, &mut Verdicts::new(), limits)?;
    if kind == ItemKind::Prompt {
        definition.input_schema =
            to_raw_value(&schema_of(&declared.arguments.unwrap_or_default())).ok();
    }

    // A tool keeps its name. Resources that share one all go by their URIs, so their order decides nothing.
    let original = declared.name;
    let is_its_own = uri.is_none() || uses_of_names.get(&original) == Some(&1);
    let spellings = [
        is_its_own.then(|| original.clone()),
        is_its_own.then(|| format!("{original}_{}", kind.as_str())),
        uri.map(|uri| format!("{original} {uri}")),
    ];
    let mut listed_names = spellings
        .into_iter()
        .flatten()
        .map(|spelling| ToolName::listed(&install.name, &spelling));
    let name = listed_names
        .find(|name| names.insert(name.clone()))
        .ok_or("an earlier one has the same name")?;
    let binding = row.binding.map_or("null", RawValue::get);
    let listed = ListedTool {
        install: install.id.clone(),
        name,
        kind,
        dispatchable: true,
        fingerprint: fingerprint_of(
            &install.id,
            &format!("{}\n{original}", kind.as_str()),
            &definition,
            binding,
        ),
        definition,
        price: None,
        keywords: String::new(),
    };
    Ok(Tool {
        listed,
        original,
        binding: binding.to_owned(),
    })
}

fn checked_uri<'a>(uri: Option<&'a str>, member: &str) -> Result<&'a str, String> {
    let is_usable = |uri: &&str| {
        (1..=MAX_URI_BYTES).contains(&uri.len())
            && !uri.starts_with('~')
            && !uri.contains(char::is_control)
            && uri.matches('{').count() <= MAX_VARIABLES
    };
    uri.filter(is_usable).ok_or_else(|| {
        format!(
            "it needs a `{member}` of at most {MAX_URI_BYTES} bytes and {MAX_VARIABLES} variables"
        )
    })
}

fn schema_of(arguments: &[Argument]) -> Value {
    let properties: serde_json::Map<_, _> = arguments
        .iter()
        .map(|argument| (argument.name.clone(), json!({ "type": "string" })))
        .collect();
    let required = arguments
        .iter()
        .filter(|argument| argument.required == Some(true));
    let required: std::collections::BTreeSet<_> = required.map(|argument| &argument.name).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
