//! Where a secret may go beside headers, and what the host signs with it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Result, SecretName, excerpt};

pub type SecretUses = BTreeMap<SecretName, SecretUse>;

const MAX_JWT_SECONDS: u32 = 3600;
const MAX_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SecretUse {
    /// The query parameters whose whole value it may be.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub query: BTreeSet<String>,
    /// The same for the fields of a form or a JSON body. One that starts with `/` is a JSON pointer.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub body: BTreeSet<String>,
    /// With this the secret itself never leaves, and its placeholder stands for the signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sign: Option<Signing>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Signing {
    Hmac(Hmac),
    AwsSigv4(AwsSigv4),
    Jwt(Jwt),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Hmac {
    pub hash: HmacHash,
    /// What is signed: text with `{method}`, `{path}`, `{query}`, `{url}`, `{body}` and `{header:NAME}` in it.
    pub message: String,
    pub encoding: Encoding,
    /// For a key that is stored as the text of other bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_encoding: Option<Encoding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HmacHash {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Hex,
    Base64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AwsSigv4 {
    /// The name of the secret that holds it.
    pub access_key_id: SecretName,
    /// The name of the secret that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_token: Option<SecretName>,
    pub region: String,
    pub service: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Jwt {
    pub algorithm: JwtAlgorithm,
    pub issuer: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_id: Option<String>,
    /// Its life, which is five minutes when this is left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum JwtAlgorithm {
    RS256,
    PS256,
    ES256,
    ES384,
}

#[derive(Debug, PartialEq, Eq)]
pub enum MessagePart<'a> {
    Text(&'a str),
    Method,
    Path,
    Query,
    Url,
    Body,
    Header(&'a str),
}

impl Hmac {
    /// The error is the name that it does not know.
    pub fn parts(&self) -> Result<Vec<MessagePart<'_>>, &str> {
        let mut pieces = self.message.split('{');
        let mut parts = Vec::from_iter(pieces.next().map(MessagePart::Text));
        for piece in pieces {
            let (name, text) = piece.split_once('}').ok_or(piece)?;
            parts.push(match name {
                "method" => MessagePart::Method,
                "path" => MessagePart::Path,
                "query" => MessagePart::Query,
                "url" => MessagePart::Url,
                "body" => MessagePart::Body,
                _ => MessagePart::Header(name.strip_prefix("header:").ok_or(name)?),
            });
            parts.push(MessagePart::Text(text));
        }
        Ok(parts)
    }
}

impl SecretUse {
    /// Whether a secret that was stored for `bound` may be used so. `None` is the use of every secret.
    pub fn is_within(wanted: Option<&Self>, bound: Option<&Self>) -> bool {
        let plain = Self::default();
        let wanted = wanted.unwrap_or(&plain);
        let bound = bound.unwrap_or(&plain);
        wanted.query.is_subset(&bound.query)
            && wanted.body.is_subset(&bound.body)
            && wanted.sign == bound.sign
    }

    pub fn check_all(uses: &SecretUses) -> Result<()> {
        if serde_json::to_vec(uses).is_ok_and(|json| json.len() > MAX_BYTES) {
            return Err(Code::TooLarge.because(format!(
                "`secretUse` is over the limit of {MAX_BYTES} bytes"
            )));
        }
        for (name, one) in uses {
            if let Some(fault) = one.fault(uses) {
                return Err(Code::InvalidRequest
                    .because(format!("in the `secretUse` of `{name}`, {fault}")));
            }
        }
        Ok(())
    }

    fn fault(&self, uses: &SecretUses) -> Option<String> {
        match self.sign.as_ref()? {
            Signing::Hmac(_) if !self.body.is_empty() => {
                Some("a signature goes in a header or in `query`, and not in `body`".to_owned())
            }
            Signing::Hmac(hmac) => hmac.parts().err().map(|name| {
                format!(
                    "`message` has {{{}}}, and can have {{method}}, {{path}}, {{query}}, {{url}}, {{body}} and {{header:NAME}}",
                    excerpt(name, 64)
                )
            }),
            Signing::AwsSigv4(_) if !self.body.is_empty() || !self.query.is_empty() => {
                Some("AWS's signature goes only in `Authorization`".to_owned())
            }
            Signing::AwsSigv4(aws) => {
                let mut sent = aws.session_token.iter().chain([&aws.access_key_id]);
                let signs =
                    sent.find(|name| uses.get(*name).is_some_and(|other| other.sign.is_some()));
                signs.map(|name| format!("`{name}` would be sent, and it is a key to sign with"))
            }
            Signing::Jwt(jwt) => jwt
                .seconds
                .filter(|seconds| !(1..=MAX_JWT_SECONDS).contains(seconds))
                .map(|_| format!("`seconds` must be from 1 to {MAX_JWT_SECONDS}")),
        }
    }
}

/// The secrets that a library may sign with in vain, as the host signs again.
pub fn resigned(uses: &SecretUses) -> Vec<&SecretName> {
    let mut names = Vec::new();
    for (name, one) in uses {
        if let Some(Signing::AwsSigv4(aws)) = &one.sign {
            names.extend(
                [name, &aws.access_key_id]
                    .into_iter()
                    .chain(&aws.session_token),
            );
        }
    }
    names
}
