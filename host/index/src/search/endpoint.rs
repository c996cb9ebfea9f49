//! The client of an OpenAI-compatible embeddings endpoint.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use toolbay_auth::Llm;
use toolbay_egress::{Egress, Keyring, Request};
use toolbay_model::{Code, Digest, Error, MIB, Result, excerpt};

use super::vector::Vector;

const MAX_REPLY_BYTES: usize = 32 * MIB;

/// Its URL, its model's name and its key.
pub struct EmbeddingSettings(pub Llm);

pub(crate) struct EmbeddingEndpoint {
    model: Llm,
    egress: Arc<Egress>,
    /// What stored vectors know the model by.
    pub(super) identity: Digest,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl EmbeddingEndpoint {
    pub fn new(EmbeddingSettings(model): EmbeddingSettings, egress: Arc<Egress>) -> Arc<Self> {
        let identity = Digest::of(model.name.as_ref().unwrap_or(&model.url));
        Arc::new(Self {
            model,
            egress,
            identity,
        })
    }

    /// What the vector of a text with that digest is stored under.
    pub(super) fn key_of(&self, text: Digest) -> Digest {
        Digest::of_parts(&[self.identity, text])
    }

    /// One for each text. The error is for the operator. It is `Timeout` or `Unreachable` when no answer came.
    pub(super) async fn embed(&self, texts: &[&str], timeout: Duration) -> Result<Vec<Vector>> {
        let mut body = json!({ "input": texts, "encoding_format": "float" });
        if let Some(name) = &self.model.name {
            body["model"] = name.as_str().into();
        }
        let key =
            Keyring::new(self.model.bound_key()?.into_iter().collect()).map_err(Error::internal)?;
        let request =
            Request::post_json(format!("{}/embeddings", self.model.url), body.to_string());
        let exchange = self
            .egress
            .exchange(request, key, MAX_REPLY_BYTES, Duration::MAX);
        let answer = tokio::time::timeout(timeout, exchange)
            .await
            .map_err(|_| {
                Code::Timeout.because(format!("no answer came within {} ms", timeout.as_millis()))
            })?
            .map_err(|error| Code::Unreachable.because(error.to_string()))?;
        let vectors = read(&answer.body)
            .filter(|vectors| answer.status < 300 && vectors.len() == texts.len());
        vectors.ok_or_else(|| {
            let start = excerpt(&String::from_utf8_lossy(&answer.body), 200);
            let code = if matches!(answer.status, 400 | 413 | 422) {
                Code::InvalidRequest
            } else {
                Code::ModelFailed
            };
            code.because(format!(
                "it answered HTTP {} without a vector for each text: {start}",
                answer.status
            ))
        })
    }
}

fn read(body: &[u8]) -> Option<Vec<Vector>> {
    let Reply { mut data } = serde_json::from_slice(body).ok()?;
    data.sort_by_key(|item| item.index);
    let vector = |item: &Embedding| {
        let floats = &item.embedding;
        let is_usable = (1..=Vector::MAX_NUMBERS).contains(&floats.len())
            && floats.iter().all(|float| float.is_finite());
        is_usable.then(|| Vector::of_floats(floats))
    };
    data.iter().map(vector).collect()
}
