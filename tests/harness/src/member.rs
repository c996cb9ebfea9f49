//! A member whose key a test can end.

use std::ops::Deref;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::{Api, eventually};

/// Long enough to start a call on a busy machine.
const BRIEF_LIFE_SECONDS: u64 = 8;

/// Dereferences to the API as the member sees it.
pub struct Member {
    api: Api,
    admin: Api,
    key_id: String,
}

pub fn unix_seconds() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    elapsed.as_secs()
}

impl Member {
    pub async fn of(admin: &Api) -> Self {
        Self::with_key(admin, json!({ "user": "member", "role": "member" })).await
    }

    pub async fn soon_to_expire(admin: &Api) -> Self {
        let expires_at = unix_seconds() + BRIEF_LIFE_SECONDS;
        let request = json!({ "user": "member", "role": "member", "expiresAt": expires_at });
        Self::with_key(admin, request).await
    }

    async fn with_key(admin: &Api, request: Value) -> Self {
        let key = admin.post("keys", request).await.expect(201);
        Self {
            api: admin.with_key(key["key"].as_str().unwrap()),
            admin: admin.clone(),
            key_id: key["id"].as_str().unwrap().to_owned(),
        }
    }

    pub async fn revoke(&self) {
        let path = format!("keys/{}", self.key_id);
        self.admin.delete(&path).await.expect(204);
    }
}

impl Deref for Member {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Api {
    pub async fn until_expired(&self) {
        eventually("the caller's key or token has expired", async || {
            self.get("me").await.status == 401
        })
        .await;
    }
}
