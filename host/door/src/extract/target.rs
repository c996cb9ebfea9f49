//! A request's target: the variables in its path, and its query.

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use toolbay_model::{Code, OrgId, excerpt};
use url::form_urlencoded;

use crate::problem::Problem;

/// The path's variables.
pub struct Segments<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(variables)) => Ok(Self(variables)),
            Err(refusal) => Err(Code::InvalidName.because(refusal.body_text()).into()),
        }
    }
}

/// The query, in which an empty value is an absent one.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = without_empty_values(parts.uri.query().unwrap_or_default());
        let deserializer =
            serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        match serde_path_to_error::deserialize(deserializer) {
            Ok(parsed) => Ok(Self(parsed)),
            Err(error) => {
                let cause = excerpt(&error.to_string(), 400);
                Err(Code::InvalidRequest
                    .because(format!("in the query, {cause}"))
                    .into())
            }
        }
    }
}

fn without_empty_values(query: &str) -> String {
    let given = form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty());
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(given)
        .finish()
}

// Lets a SuperAdmin name another org.
#[derive(Deserialize, JsonSchema)]
pub struct OrgQuery {
    pub org: Option<OrgId>,
}

/// `true` or `false` in any letter case, `1` or `0`.
#[derive(Debug, Default, Clone, Copy, JsonSchema)]
#[schemars(inline)]
pub struct Flag(pub bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?
            .to_ascii_lowercase()
            .as_str()
        {
            "true" | "1" => Ok(Self(true)),
            "false" | "0" => Ok(Self(false)),
            _ => Err(D::Error::custom("use true, false, 1 or 0")),
        }
    }
}
