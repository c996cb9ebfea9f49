//! An operation's parameters and body, as the arguments of its tool.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use toolbay_sdk::Value;

use super::{Operation, bodies, styles};
use crate::binding::{Body, CONTENT_TYPE, Credential, Format, Location, Parameter, Style};
use crate::schema::{Shape, ToolArgument};
use crate::security::TokenParameters;
use crate::{lenient, names};

const BODY: &str = "body";
/// Model APIs take no longer name for a property. This leaves room for what tells two apart.
const MAX_NAME_BYTES: usize = 64;
const MAX_STEM_BYTES: usize = 48;
/// The specification has the first three ignored. The rest belong to the connection.
const NOT_ARGUMENTS: [&str; 6] = [
    "accept",
    "content-type",
    "authorization",
    "content-length",
    "host",
    "cookie",
];

/// What makes a parameter unique. Parameters are bound, and given their arguments' names, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ParameterId<'a> {
    location: Location,
    name: &'a str,
}

type Declared<'a> = BTreeMap<ParameterId<'a>, &'a Value>;

#[derive(Default)]
pub struct Inputs<'a> {
    pub parameters: Vec<Parameter>,
    /// The preferred one comes first.
    pub bodies: Vec<Body>,
    pub text_needs_asking: bool,
    pub arguments: Vec<ToolArgument<'a>>,
}

impl<'a> Inputs<'a> {
    pub fn of(
        operation: &Operation<'a>,
        security: &[Vec<Credential>],
        token_parameters: &TokenParameters,
    ) -> Result<Self, String> {
        let mut inputs = Self::default();
        let mut declared = inputs.read_parameters(operation)?;
        declare_path_slots(&mut declared, operation.path);
        if let Some(request_body) = operation.definition.get("requestBody") {
            inputs.add_request_body(operation, operation.document.follow(request_body)?)?;
        }
        if let Some(form) = swagger_form(operation, &declared) {
            inputs.bodies = vec![form];
        }
        declared.retain(|&id, parameter| {
            let is_in_config = id.location == Location::Header
                && operation
                    .document
                    .headers
                    .keys()
                    .any(|name| name.eq_ignore_ascii_case(id.name));
            let is_token = id.location != Location::Path
                && token_parameters.repeats_credential(parameter, security);
            is_argument(id, security) && !is_in_config && !is_token
        });
        let own_names: BTreeSet<_> = declared.keys().map(|id| id.name).collect();
        let mut taken: BTreeSet<_> = inputs
            .arguments
            .iter()
            .map(|argument| argument.name.clone())
            .collect();
        for (&id, parameter) in &declared {
            let argument = free_name(id.name, parameter, &own_names, &taken);
            taken.insert(argument.clone());
            inputs.add_parameter(operation, argument, id, parameter);
        }
        // A parameter of that name came first, and keeps it.
        if inputs.bodies.len() > 1 && !taken.contains(CONTENT_TYPE) {
            inputs.arguments.push(ToolArgument {
                name: CONTENT_TYPE.to_owned(),
                title: None,
                shape: Shape::OneOf(
                    inputs
                        .bodies
                        .iter()
                        .map(|body| body.media_type.clone())
                        .collect(),
                ),
                description: Some(
                    "The body's media type. Left out, it is the first that fits the body",
                ),
                required: false,
            });
        }
        Ok(inputs)
    }

    /// Swagger's body is a parameter too. It becomes the body here, and is not returned.
    fn read_parameters(&mut self, operation: &Operation<'a>) -> Result<Declared<'a>, String> {
        let shared = lenient::items(&operation.path_item["parameters"]);
        let own = lenient::items(&operation.definition["parameters"]);
        let mut declared = Declared::new();
        // An operation's own come last, and replace those of its path.
        for parameter in shared.iter().chain(own) {
            let parameter = operation.document.follow(parameter)?;
            let name = parameter["name"]
                .as_str()
                .ok_or("a parameter has no `name` as text")?;
            if let Ok(location) = Location::deserialize(&parameter["in"]) {
                declared.insert(ParameterId { location, name }, parameter);
            } else if parameter["in"] == BODY {
                let mut types: Vec<_> = consumed_media_types(operation)
                    .map(|media_type| (media_type, parameter))
                    .collect();
                if types.is_empty() {
                    types.push(("application/json", parameter));
                }
                self.set_body(operation, parameter, types)?;
            } else {
                return Err(format!(
                    "the parameter `{name}` is in {}, which is not supported",
                    parameter["in"]
                ));
            }
        }
        Ok(declared)
    }

    fn add_parameter(
        &mut self,
        operation: &Operation,
        argument: String,
        id: ParameterId<'a>,
        parameter: &'a Value,
    ) {
        let schema;
        let style;
        if let Some((media_type, media)) = lenient::members(&parameter["content"]).next() {
            schema = &media["schema"];
            style = match Format::of(media_type) {
                Format::Json => Style::Json,
                _ => Style::Joined(','),
            };
        } else if operation.document.is_swagger() {
            schema = parameter;
            style = styles::of_swagger_parameter(parameter);
        } else {
            schema = &parameter["schema"];
            style = styles::of_parameter(parameter, id.location);
        }
        self.arguments.push(ToolArgument {
            name: argument.clone(),
            title: Some(id.name).filter(|name| acceptable_name(name) != *name),
            shape: match id.location {
                Location::FormData => Shape::WithFiles(schema),
                _ => Shape::Plain(schema),
            },
            description: parameter["description"].as_str(),
            required: id.location == Location::Path || parameter["required"] == true,
        });
        self.parameters.push(Parameter {
            argument,
            name: id.name.to_owned(),
            location: id.location,
            style,
            allows_reserved: id.location == Location::Query && parameter["allowReserved"] == true,
        });
    }

    fn add_request_body(
        &mut self,
        operation: &Operation<'a>,
        request_body: &'a Value,
    ) -> Result<(), String> {
        // Some generators give every GET an empty form.
        let is_empty = |media: &Value| {
            media["schema"]["properties"]
                .as_object()
                .is_some_and(|properties| properties.is_empty())
        };
        let reads = matches!(operation.method.as_str(), "get" | "head");
        let mut types = Vec::new();
        for (media_type, media) in lenient::members(&request_body["content"]) {
            let media = operation.document.follow(media)?;
            if !(reads && is_empty(media)) {
                types.push((media_type.as_str(), media));
            }
        }
        self.set_body(operation, request_body, types)
    }

    fn set_body(
        &mut self,
        operation: &Operation<'a>,
        request_body: &'a Value,
        types: Vec<(&'a str, &'a Value)>,
    ) -> Result<(), String> {
        let Some(bodies) = bodies::read(operation.document, types)? else {
            return Ok(());
        };
        self.bodies = bodies.types;
        self.text_needs_asking = bodies.text_needs_asking;
        self.arguments.retain(|argument| argument.name != BODY);
        self.arguments.push(ToolArgument {
            name: BODY.to_owned(),
            title: None,
            shape: bodies.shape,
            description: request_body["description"].as_str(),
            required: request_body["required"] == true,
        });
        Ok(())
    }
}

/// Its own name where model APIs take that, or else its words: `page[size]` is `page_size`.
fn acceptable_name(name: &str) -> String {
    let is_acceptable = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_acceptable) {
        return name.to_owned();
    }
    let spelled = name
        .replace("<=", " lte ")
        .replace(">=", " gte ")
        .replace('<', " lt ")
        .replace('>', " gt ");
    let words: Vec<_> = spelled
        .split(|letter| !is_acceptable(letter))
        .filter(|word| !word.is_empty())
        .collect();
    let mut joined = if words.is_empty() {
        "parameter".to_owned()
    } else {
        words.join("_")
    };
    joined.truncate(MAX_NAME_BYTES);
    joined
}

/// A name that is taken gets its location after it, as in `id_query`, and then a hash of the API's name for it.
fn free_name(
    name: &str,
    parameter: &Value,
    own_names: &BTreeSet<&str>,
    taken: &BTreeSet<String>,
) -> String {
    let is_free = |candidate: &String| {
        !taken.contains(candidate) && (candidate == name || !own_names.contains(candidate.as_str()))
    };
    let plain = acceptable_name(name);
    let place = parameter["in"].as_str().unwrap_or("path");
    let stem = &plain[..plain.len().min(MAX_STEM_BYTES)];
    let placed = format!("{stem}_{place}");
    let hashed = (0..).map(|round| {
        format!(
            "{stem}_{:08x}",
            names::fnv1a(&format!("{name} {place} {round}"))
        )
    });
    [plain.clone(), placed]
        .into_iter()
        .chain(hashed)
        .find(is_free)
        .unwrap_or(plain)
}

/// A `{name}` in the path needs an argument, even when the document forgets to declare it.
fn declare_path_slots<'a>(declared: &mut Declared<'a>, path: &'a str) {
    for rest in path.split('{').skip(1) {
        if let Some((name, _)) = rest.split_once('}') {
            let id = ParameterId {
                location: Location::Path,
                name,
            };
            declared.entry(id).or_insert(&Value::Null);
        }
    }
}

/// A parameter that carries a credential is filled from its secret, and never by the caller.
fn is_argument(id: ParameterId, security: &[Vec<Credential>]) -> bool {
    let is_named = |name: &str| name.eq_ignore_ascii_case(id.name);
    let is_reserved = id.location == Location::Header && NOT_ARGUMENTS.into_iter().any(is_named);
    let carries_credential = security
        .iter()
        .flatten()
        .filter_map(|credential| credential.carrier.parameter_in(id.location))
        .any(is_named);
    !is_reserved && !carries_credential
}

fn consumed_media_types<'a>(operation: &Operation<'a>) -> impl Iterator<Item = &'a str> {
    lenient::items(operation.inherited("consumes"))
        .iter()
        .filter_map(Value::as_str)
}

/// The body that Swagger's `formData` parameters make, if there are any.
fn swagger_form(operation: &Operation, declared: &Declared) -> Option<Body> {
    let fields: Vec<_> = declared
        .iter()
        .filter(|(id, _)| id.location == Location::FormData)
        .map(|(_, field)| field)
        .collect();
    if fields.is_empty() {
        return None;
    }
    let media_type = if fields.iter().any(|field| field["type"] == "file") {
        "multipart/form-data"
    } else {
        consumed_media_types(operation)
            .filter(|media_type| matches!(Format::of(media_type), Format::Form | Format::Multipart))
            .min_by_key(|media_type| Format::of(media_type))
            .unwrap_or("application/x-www-form-urlencoded")
    };
    Some(Body {
        media_type: media_type.to_owned(),
        format: Format::of(media_type),
        styles: BTreeMap::new(),
        part_types: BTreeMap::new(),
        fields: BTreeSet::new(),
    })
}
