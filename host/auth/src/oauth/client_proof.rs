//! How a client proves itself to its authorization server: by a secret, or by a JWT that it signs (RFC 7523).

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;
use toolbay_egress::{Answer, Request};
use toolbay_model::{Code, Result, SecretName, random_hex, time};
use url::form_urlencoded;

use super::{CLIENT_SECRET, Client, failed};
use crate::{OAuth, PreparedInstall, check_fits_a_header};

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const ASSERTION_SECONDS: i64 = 60;

fn is_private_key(secret: &str) -> bool {
    secret.trim_start().starts_with("-----BEGIN")
}

fn sign(pem: &str, key_id: Option<&String>, claims: &serde_json::Value) -> Option<String> {
    let pem = pem.as_bytes();
    let keys = [
        (Algorithm::RS256, EncodingKey::from_rsa_pem(pem)),
        (Algorithm::ES256, EncodingKey::from_ec_pem(pem)),
        (Algorithm::ES384, EncodingKey::from_ec_pem(pem)),
        (Algorithm::EdDSA, EncodingKey::from_ed_pem(pem)),
    ];
    keys.into_iter().find_map(|(algorithm, key)| {
        let mut header = Header::new(algorithm);
        header.kid = key_id.cloned();
        jsonwebtoken::encode(&header, claims, &key.ok()?).ok()
    })
}

/// A client's secret is text for a header, or a private key.
pub fn check_client_secret(secret: &str) -> Result<()> {
    if !is_private_key(secret) {
        return check_fits_a_header(&SecretName::parse(CLIENT_SECRET)?, secret);
    }
    match sign(secret, None, &json!({})) {
        Some(_) => Ok(()),
        None => Err(Code::InvalidRequest
            .because("the client's private key must be unencrypted PKCS #8 in PEM, of RSA, P-256, P-384 or Ed25519")),
    }
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

impl OAuth {
    /// A given client's secret goes only to the server that the install named when it was stored.
    async fn client_secret(
        &self,
        prepared: &PreparedInstall,
        client: &Client,
    ) -> Result<Option<String>> {
        let name = SecretName::parse(CLIENT_SECRET)?;
        let Some(row) = prepared
            .secrets
            .of_org
            .get(&name)
            .filter(|_| client.is_given)
        else {
            return Ok(client.secret.clone());
        };
        let stored = self.credentials.org_secret(prepared, &name, row).await?;
        match stored
            .expose()
            .strip_prefix(&format!("{}\n", client.server))
        {
            Some(secret) => Ok(Some(secret.to_owned())),
            None => Err(failed(
                "the client's secret was stored for another authorization server: give it again",
            )),
        }
    }

    pub(super) async fn post_as_client(
        &self,
        prepared: &PreparedInstall,
        client: &Client,
        url: &str,
        fields: Vec<(String, String)>,
    ) -> Result<Answer> {
        let secret = self.client_secret(prepared, client).await?;
        let request = client_request(prepared, client, secret, url, &fields)?;
        self.send(&prepared.install, request).await
    }
}

fn client_request(
    prepared: &PreparedInstall,
    client: &Client,
    secret: Option<String>,
    url: &str,
    fields: &[(String, String)],
) -> Result<Request> {
    let mut request = Request {
        method: "POST".to_owned(),
        follow_redirects: false,
        ..Request::get(url.to_owned())
    };
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(fields);
    match secret {
        Some(key) if is_private_key(&key) => {
            let now = time::to_seconds(time::now_ms());
            // The audience is what an admin named, so that no metadata can have the JWT made out to another server.
            let claims = json!({ "iss": client.id, "sub": client.id, "aud": client.server, "jti": random_hex(16), "iat": now, "exp": now + ASSERTION_SECONDS });
            let key_id = prepared
                .install
                .settings
                .oauth
                .as_ref()
                .and_then(|oauth| oauth.key_id.as_ref());
            let assertion = sign(&key, key_id, &claims)
                .ok_or_else(|| failed("the client's private key cannot sign"))?;
            form.extend_pairs([
                ("client_id", client.id.as_str()),
                ("client_assertion_type", ASSERTION_TYPE),
                ("client_assertion", &assertion),
            ]);
        }
        Some(secret) if !client.secret_in_body => {
            let credentials =
                BASE64_STANDARD.encode(format!("{}:{}", encoded(&client.id), encoded(&secret)));
            request
                .headers
                .push(("authorization".to_owned(), format!("Basic {credentials}")));
        }
        secret => {
            form.append_pair("client_id", &client.id);
            form.extend_pairs(secret.map(|secret| ("client_secret", secret)));
        }
    }
    request.headers.push((
        "content-type".to_owned(),
        "application/x-www-form-urlencoded".to_owned(),
    ));
    request.body = form.finish().into();
    Ok(request)
}
