//! How an install gets tokens for its upstream. Stored as JSON, so a new field needs a default.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Origin, Result, Secret, parse_url};

/// A sign-in's safety rests on these.
const RESERVED_PARAMETERS: [&str; 12] = [
    "client_assertion",
    "client_id",
    "client_secret",
    "code_challenge",
    "code_challenge_method",
    "grant_type",
    "redirect_uri",
    "request",
    "request_uri",
    "response_mode",
    "response_type",
    "state",
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantType {
    /// A person signs in.
    #[default]
    AuthorizationCode,
    ClientCredentials,
}

/// What is left out is discovered from the upstream.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuthSettings {
    pub grant: GrantType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authorization_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// With a `token_url` that takes the client's secret in the body, and not as Basic credentials.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secret_in_body: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revocation_url: Option<String>,
    /// The `kid` of the JWTs that the client's key signs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_id: Option<String>,
    /// Added to the request for a sign-in, or for client credentials. A null removes one that the host would send.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, Option<String>>,
    /// The client is registered with the redirect address that servers share, and not with its server's own.
    /// Left out, it stays as it is while the client does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_redirect: Option<bool>,
}

impl OAuthSettings {
    /// Where the authorization server is, when an admin has said.
    pub fn server(&self) -> Option<&str> {
        self.token_url.as_deref().or(self.issuer.as_deref())
    }

    /// Applies those of `parameters` that `applies` picks.
    pub fn edit_parameters(
        &self,
        pairs: &mut Vec<(String, String)>,
        applies: impl Fn(&str) -> bool,
    ) {
        for (name, value) in self.parameters.iter().filter(|(name, _)| applies(name)) {
            pairs.retain(|(own, _)| own != name);
            pairs.extend(value.clone().map(|value| (name.clone(), value)));
        }
    }

    pub fn keep_redirect_of(&mut self, earlier: &Self) {
        if self.client_id == earlier.client_id && self.server() == earlier.server() {
            self.shared_redirect = self.shared_redirect.or(earlier.shared_redirect);
        }
    }

    /// A client secret as it is stored: with the server that it was given for, which alone may be sent it.
    pub fn bind_secret(&self, secret: &Secret) -> Secret {
        format!("{}\n{}", self.server().unwrap_or_default(), secret.expose()).into()
    }

    pub fn check(&self) -> Result<()> {
        const MAX_BYTES: usize = 32 * 1024;

        if serde_json::to_vec(self).is_ok_and(|text| text.len() > MAX_BYTES) {
            return Err(Code::TooLarge.because(format!(
                "`oauth` is over the limit of {}",
                crate::ByteSize(MAX_BYTES)
            )));
        }
        if let Some(name) = RESERVED_PARAMETERS
            .iter()
            .find(|name| self.parameters.contains_key(**name))
        {
            return Err(Code::InvalidRequest.because(format!(
                "`oauth.parameters` cannot change `{name}`, which only the host sets"
            )));
        }
        for url in [
            &self.issuer,
            &self.authorization_url,
            &self.token_url,
            &self.revocation_url,
        ]
        .into_iter()
        .flatten()
        {
            parse_url(url).map_err(|error| error.within("`oauth`"))?;
        }
        // It is sent the client's secret, which was stored for the token URL alone.
        let origin_of = |url: &Option<String>| Origin::parse(url.as_deref()?).ok();
        if self.revocation_url.is_some()
            && origin_of(&self.revocation_url) != origin_of(&self.token_url)
        {
            return Err(Code::InvalidRequest
                .because("`oauth.revocationUrl` needs a `tokenUrl` at the same origin"));
        }
        let is_for_people = self.grant == GrantType::AuthorizationCode;
        let fault = if self.client_id.is_none() && (self.token_url.is_some() || !is_for_people) {
            "needs a `clientId`"
        } else if self.authorization_url.is_some() != (self.token_url.is_some() && is_for_people) {
            "needs both `authorizationUrl` and `tokenUrl` for a sign-in, and only the second for client credentials"
        } else {
            return Ok(());
        };
        Err(Code::InvalidRequest.because(format!("`oauth` {fault}")))
    }
}

/// An upstream's `WWW-Authenticate: Bearer`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BearerChallenge {
    pub metadata_url: Option<String>,
    pub scopes: Vec<String>,
}
