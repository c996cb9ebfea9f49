//! The host's own client of the deployment's language model.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use toolbay_auth::Llm;
use toolbay_egress::{Answer, Egress, Keyring, Request};
use toolbay_model::{Code, Error, Limits, Result, excerpt};

const MAX_RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(crate) struct LlmClient {
    pub llm: Option<Llm>,
    pub egress: Arc<Egress>,
    pub limits: Limits,
}

impl LlmClient {
    /// The assistant's text. Only a 429 or a 503 is tried again.
    pub(crate) async fn complete(&self, messages: &[Value]) -> Result<String> {
        let unset = || {
            Code::NoModel.because("this host has no model: the operator can set TOOLBAY_MODEL_URL and TOOLBAY_MODEL_NAME")
        };
        let model = self
            .llm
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
                    ..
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

    async fn post_completion(&self, model: &Llm, body: &str) -> Result<Answer> {
        let key =
            Keyring::new(model.bound_key()?.into_iter().collect()).map_err(Error::internal)?;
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
    match completion["choices"][0]["message"]["content"].as_str() {
        Some(text) if status < 300 && !text.trim().is_empty() => Ok(text.to_owned()),
        _ => Err(Code::ModelFailed.because(format!(
            "the model answered HTTP {status} with no text: {}",
            excerpt(&String::from_utf8_lossy(reply), 300)
        ))),
    }
}
