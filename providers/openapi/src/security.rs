//! Which secrets an operation can be called with, and where each goes.

use serde::Deserialize;
use toolbay_sdk::{Context, Value};

use crate::binding::{Carrier, Credential, Location};
use crate::document::Document;
use crate::lenient;
use crate::operation::Operation;

/// A secret of this name meets any alternative that has only one scheme.
const DEFAULT_SECRET: &str = "secret";

/// The alternatives that can be met. It is an error when there are some and none can.
pub fn alternatives(operation: &Operation) -> Result<Vec<Vec<Credential>>, String> {
    let mut usable = Vec::new();
    let mut reasons = Vec::new();
    for requirement in lenient::items(operation.inherited("security")) {
        let credentials = lenient::members(requirement)
            .map(|(name, _)| credential(operation.document, name))
            .collect();
        match credentials {
            Ok(credentials) => usable.push(credentials),
            Err(reason) => reasons.push(reason),
        }
    }
    match reasons.into_iter().next() {
        Some(reason) if usable.is_empty() => Err(reason),
        _ => Ok(usable),
    }
}

pub fn secret_names(operation: &Operation) -> Vec<String> {
    let alternatives = alternatives(operation).unwrap_or_default();
    let chosen = candidates(&alternatives).into_iter().flatten();
    chosen.map(|chosen| chosen.secret.to_owned()).collect()
}

/// Some descriptions declare their bearer token once more, as a parameter of each operation.
pub struct TokenParameters {
    /// Those of `TOKEN_NAMES` that most operations have.
    everywhere: Vec<&'static str>,
}

const TOKEN_NAMES: [&str; 4] = ["token", "access_token", "oauth_token", "auth_token"];
/// Fewer operations than this may well all be about some other token.
const MIN_OPERATIONS_WITH_TOKEN: usize = 4;

impl TokenParameters {
    pub fn of(operations: &[Operation]) -> Self {
        let has = |operation: &Operation, name: &str| {
            let declared = [operation.path_item, operation.definition]
                .into_iter()
                .flat_map(|level| lenient::items(&level["parameters"]));
            declared
                .filter_map(|parameter| operation.document.follow(parameter).ok())
                .any(|parameter| parameter["name"] == name)
        };
        let is_everywhere = |name: &&str| {
            let count = operations
                .iter()
                .filter(|operation| has(operation, name))
                .count();
            count >= MIN_OPERATIONS_WITH_TOKEN && 2 * count > operations.len()
        };
        Self {
            everywhere: TOKEN_NAMES.into_iter().filter(is_everywhere).collect(),
        }
    }

    pub fn repeats_credential(&self, parameter: &Value, security: &[Vec<Credential>]) -> bool {
        let name = parameter["name"].as_str().unwrap_or_default();
        let is_described_as_one = || {
            let description = parameter["description"].as_str().unwrap_or_default();
            // "Authentication token to revoke" is about another token.
            let first_sentence = description
                .split('.')
                .next()
                .unwrap_or_default()
                .trim()
                .to_ascii_lowercase();
            TOKEN_NAMES.contains(&name)
                && matches!(
                    first_sentence.as_str(),
                    "authentication token" | "authorization token" | "auth token"
                )
        };
        let has_bearer = security
            .iter()
            .flatten()
            .any(|credential| matches!(credential.carrier, Carrier::Bearer));
        has_bearer && (self.everywhere.contains(&name) || is_described_as_one())
    }
}

fn credential(document: &Document, name: &str) -> Result<Credential, String> {
    let schemes = if document.is_swagger() {
        &document.root["securityDefinitions"]
    } else {
        &document.root["components"]["securitySchemes"]
    };
    let scheme = document
        .follow(schemes)?
        .get(name)
        .ok_or_else(|| format!("the security scheme `{name}` is not defined"))?;
    let scheme = document.follow(scheme)?;
    let word = |key: &str| {
        scheme[key]
            .as_str()
            .unwrap_or_default()
            .to_ascii_lowercase()
    };
    let kind = word("type");
    let http_scheme = word("scheme");
    let carrier = match (kind.as_str(), http_scheme.as_str()) {
        ("basic", _) | ("http", "basic") => Some(Carrier::Basic),
        ("oauth2" | "openidconnect", _) | ("http", "bearer") => Some(Carrier::Bearer),
        ("apikey", _) => api_key_carrier(scheme),
        _ => None,
    };
    let Some(carrier) = carrier else {
        return Err(format!(
            "the security scheme `{name}` ({}) is not supported",
            format!("{kind} {http_scheme}").trim()
        ));
    };
    Ok(Credential {
        secret: name.to_owned(),
        carrier,
    })
}

fn api_key_carrier(scheme: &Value) -> Option<Carrier> {
    let name = scheme["name"].as_str()?;
    match Location::deserialize(&scheme["in"]).ok()? {
        Location::Path | Location::FormData => None,
        location => Some(Carrier::Key(location, name.to_owned())),
    }
}

/// One of the install's secrets, and how to send it.
pub struct Chosen<'a> {
    pub secret: &'a str,
    pub carrier: &'a Carrier,
}

/// The first alternative whose secrets all exist. One that acts as the caller is preferred.
pub fn choose<'a>(alternatives: &'a [Vec<Credential>], context: &Context) -> Vec<Chosen<'a>> {
    let exists = |chosen: &Chosen| context.secrets.contains_key(chosen.secret);
    let is_callers = |chosen: &Chosen| context.own_secrets.iter().any(|own| own == chosen.secret);
    let mut first_met = None;
    for candidate in candidates(alternatives) {
        if candidate.is_empty() || !candidate.iter().all(exists) {
            continue;
        }
        if candidate.iter().any(is_callers) {
            return candidate;
        }
        first_met.get_or_insert(candidate);
    }
    first_met.unwrap_or_default()
}

/// Each alternative with the secrets that are named for its schemes, and then those that the
/// default secret can meet, a bearer token's first.
fn candidates(alternatives: &[Vec<Credential>]) -> Vec<Vec<Chosen<'_>>> {
    let mut candidates = Vec::new();
    let mut lone_carriers = Vec::new();
    for alternative in alternatives {
        let by_name = alternative.iter().map(|credential| Chosen {
            secret: &credential.secret,
            carrier: &credential.carrier,
        });
        candidates.push(by_name.collect());
        if let [only] = alternative.as_slice() {
            lone_carriers.push(&only.carrier);
        }
    }
    lone_carriers.sort_by_key(|carrier| !matches!(carrier, Carrier::Bearer));
    for carrier in lone_carriers {
        candidates.push(vec![Chosen {
            secret: DEFAULT_SECRET,
            carrier,
        }]);
    }
    candidates
}
