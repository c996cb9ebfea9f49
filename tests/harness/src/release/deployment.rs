//! A host with a fixture's data, and the callers who use it.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::services::Services;
use crate::postgres::Database;
use crate::{Answer, Api, Toolbay};

const MANIFEST_FILE: &str = "manifest.json";

/// What a test has to know of a store, and cannot read from it. It is kept, so a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    /// The API key of each user.
    pub keys: Map<String, Value>,
    /// What the release answered to GETs. Each has a `user`, a `project`, a `path` and the `answer`.
    pub views: Vec<Value>,
    /// Calls that a test makes again, by name. Each has a `user` and a `body`. It may have an
    /// `idempotencyKey` and a `payment`, and the release's `answer` and `receipt`.
    pub calls: Map<String, Value>,
}

impl Manifest {
    pub(super) fn read(folder: &Path) -> Self {
        serde_json::from_slice(&std::fs::read(folder.join(MANIFEST_FILE)).unwrap()).unwrap()
    }

    pub fn write(&self, folder: &Path) {
        let text = serde_json::to_vec_pretty(self).unwrap();
        std::fs::write(folder.join(MANIFEST_FILE), text).unwrap();
    }
}

/// The host is the first field, so it stops before its database and its services go.
pub struct Deployment {
    pub host: Toolbay,
    pub database: Option<Database>,
    pub services: Services,
    pub manifest: Manifest,
}

impl Deployment {
    pub fn user(&self, name: &str) -> Api {
        self.host
            .with_key(self.manifest.keys[name].as_str().unwrap())
    }

    /// Makes a call that has the form of those in the manifest.
    pub async fn send(&self, call: &Value) -> Answer {
        Answer::to(self.request(call)).await
    }

    pub fn request(&self, call: &Value) -> reqwest::RequestBuilder {
        let caller = self.user(call["user"].as_str().unwrap());
        let mut request = caller.request("POST", "call").json(&call["body"]);
        if let Some(key) = call["idempotencyKey"].as_str() {
            request = request.header("idempotency-key", key);
        }
        if let Some(payment) = call.get("payment") {
            let signature = BASE64_STANDARD.encode(payment.to_string());
            request = request.header("payment-signature", signature);
        }
        request
    }

    /// A call that was made with the release.
    pub fn recorded(&self, name: &str) -> Value {
        self.manifest.calls[name].clone()
    }

    /// Makes a recorded call again.
    pub async fn repeat(&self, name: &str) -> Answer {
        self.send(&self.recorded(name)).await
    }
}
