//! A mock OpenID Connect issuer, with one Ed25519 key at a time.

use std::sync::Arc;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::Json;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::mock::Mock;

pub struct Issuer {
    pub mock: Mock,
    key: Arc<Mutex<Ed25519KeyPair>>,
}

impl Issuer {
    pub fn start() -> Self {
        let key = Arc::new(Mutex::new(Ed25519KeyPair::generate().unwrap()));
        let shared = Arc::clone(&key);
        let mock = Mock::start(move |request| {
            let public = BASE64.encode(shared.lock().public_key());
            std::future::ready(Json(match request.path() {
                "/keys" => {
                    json!({ "keys": [{ "kty": "odd" }, { "kty": "OKP", "crv": "Ed25519", "kid": public, "x": public }] })
                }
                _ => {
                    json!({ "issuer": request.origin(), "jwks_uri": format!("{}/keys", request.origin()) })
                }
            }))
        });
        Self { mock, key }
    }

    pub fn rotate(&self) {
        *self.key.lock() = Ed25519KeyPair::generate().unwrap();
    }

    /// A good token for the audience `toolbay`, but for these claims. A null takes one out.
    pub fn token(&self, changes: Value) -> String {
        self.token_in("EdDSA", changes)
    }

    /// Whatever it says, it is signed with the one key.
    pub fn token_in(&self, algorithm: &str, changes: Value) -> String {
        let mut claims = json!({ "iss": self.mock.url, "aud": "toolbay", "sub": "s1", "org": "acme", "exp": 99_999_999_999u64 });
        let members = claims.as_object_mut().unwrap();
        members.extend(changes.as_object().unwrap().clone());
        members.retain(|_, value| !value.is_null());
        let key = self.key.lock();
        let header = json!({ "alg": algorithm, "kid": BASE64.encode(key.public_key()) });
        let signed = [header, claims]
            .map(|part| BASE64.encode(part.to_string()))
            .join(".");
        if algorithm == "none" {
            return format!("{signed}.");
        }
        format!("{signed}.{}", BASE64.encode(key.sign(signed.as_bytes())))
    }
}
