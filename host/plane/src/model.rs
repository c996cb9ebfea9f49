//! The deployment's language model: what hosted agents are lent, and the host's own client of it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use toolbay_egress::{Answer, BoundSecret, Keyring, Request};
use toolbay_model::{Code, Origin, Result, Secret, SecretName, excerpt};

use crate::{Plane, internal};

/// What the model's key is called in a keyring.
pub(crate) const KEY_NAME: &str = "toolbay:model";
const MAX_RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Model {
    /// Ends in `/v1`, with no `/` after it.
    pub(crate) url: String,
    pub(crate) name: Option<String>,
    key: Option<Secret>,
    pub(crate) origins: BTreeSet<Origin>,
}

impl Model {
    pub fn new(url: &str, name: Option<String>, key: Option<Secret>) -> Result<Self> {
        Ok(Self {
            origins: [Origin::parse(url)?].into(),
            url: url.trim().trim_end_matches('/').to_owned(),
            name,
            key,
        })
    }

    pub(crate) fn bound_key(&self) -> Result<Option<BoundSecret>> {
        let name = SecretName::parse(KEY_NAME)?;
        Ok(self.key.clone().map(|value| BoundSecret {
            name,
            value,
            origins: self.origins.clone(),
        }))
    }
}

impl Plane {
    /// The assistant's text. Only a 429 or a 503 is tried again.
    pub(crate) async fn complete(&self, messages: &[Value]) -> Result<String> {
        let unset = || {
            Code::NoModel
                .because("this host has no model: the operator can set TOOLBAY_MODEL_URL and TOOLBAY_MODEL_NAME")
        };
        let model = self
            .model
            .as_ref()
            .filter(|model| model.name.is_some())
            .ok_or_else(unset)?;
        let body = json!({ "model": model.name, "messages": messages }).to_string();
        let attempts = async {
            let mut retries = 0;
            loop {
                let Answer {
                    status,
                    retry_after,
                    body: reply,
                } = self.post_completion(model, &body).await?;
                let wait = retry_after.unwrap_or(Duration::from_secs(1 << retries));
                if !matches!(status, 429 | 503) || retries == MAX_RETRIES || wait > LONGEST_WAIT {
                    return read_completion(status, &reply);
                }
                tokio::time::sleep(wait).await;
                retries += 1;
            }
        };
        let timeout = self.limits.agent_timeout;
        let late = |_| {
            Code::ModelFailed.because(format!(
                "the model gave no answer within {} ms",
                timeout.as_millis()
            ))
        };
        tokio::time::timeout(timeout, attempts)
            .await
            .map_err(late)?
    }

    async fn post_completion(&self, model: &Model, body: &str) -> Result<Answer> {
        let key = Keyring::new(model.bound_key()?.into_iter().collect()).map_err(internal)?;
        let request =
            Request::post_json(format!("{}/chat/completions", model.url), body.to_owned());
        self.egress
            .exchange(request, key, self.limits.result_bytes, Duration::MAX)
            .await
            .map_err(|error| {
                tracing::warn!(%error, "the model cannot be reached");
                Code::ModelFailed
                    .because("the model cannot be reached: the operator's log has the cause")
            })
    }
}

fn read_completion(status: u16, reply: &[u8]) -> Result<String> {
    let completion: Value = serde_json::from_slice(reply).unwrap_or_default();
    match completion["choices"][0]["message"]["content"]
        .as_str()
        .filter(|text| status < 300 && !text.trim().is_empty())
    {
        Some(text) => Ok(text.to_owned()),
        None => Err(Code::ModelFailed.because(format!(
            "the model answered HTTP {status} with no text: {}",
            excerpt(&String::from_utf8_lossy(reply), 300)
        ))),
    }
}
