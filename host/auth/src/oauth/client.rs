//! Who the host is to an authorization server: a client that an admin gave, its client id document, or one that it registers.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_egress::Request;
use toolbay_model::{Digest, Install, Result, excerpt, time};

use super::discovery::ServerMetadata;
use super::{Client, PublicUrls, TokenGrant, failed};
use crate::OAuth;
use crate::credentials::{CLIENT, Material, new_row};

const IN_BODY: &str = "client_secret_post";

impl PublicUrls {
    fn metadata(&self, auth_method: &str) -> Value {
        json!({
            "client_name": "toolbay",
            "redirect_uris": [self.callback],
            "application_type": if self.callback.starts_with("https://") { "web" } else { "native" },
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": auth_method,
        })
    }
}

impl ServerMetadata {
    fn first_supported<'a>(&self, methods: &[&'a str]) -> &'a str {
        let supported = self
            .token_endpoint_auth_methods_supported
            .as_deref()
            .unwrap_or_default();
        methods
            .iter()
            .find(|method| supported.iter().any(|supported| supported == *method))
            .unwrap_or(&"client_secret_basic")
    }
}

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    client_secret_expires_at: Option<i64>,
    token_endpoint_auth_method: Option<String>,
}

impl OAuth {
    pub fn client_id_document(&self) -> Value {
        let mut document = self.urls.metadata("none");
        document["client_id"] = self.urls.client_document.as_str().into();
        document
    }

    pub(super) async fn client_at(
        &self,
        install: &Install,
        server: &ServerMetadata,
    ) -> Result<Client> {
        let client = |id, is_given| Client {
            server: install
                .settings
                .oauth
                .as_ref()
                .and_then(|oauth| oauth.server())
                .unwrap_or(&server.issuer)
                .to_owned(),
            token_url: server.token_endpoint.clone(),
            id,
            secret: None,
            secret_in_body: server.first_supported(&["client_secret_basic", IN_BODY]) == IN_BODY,
            is_given,
        };
        if let Some(id) = install
            .settings
            .oauth
            .as_ref()
            .and_then(|oauth| oauth.client_id.clone())
        {
            return Ok(client(id, true));
        }
        if server.client_id_metadata_document_supported
            && self.urls.client_document.starts_with("https://")
        {
            return Ok(client(self.urls.client_document.clone(), false));
        }

        let _claim = self
            .renewals
            .lock(&(install.id.clone(), CLIENT.to_owned()))
            .await;
        let id = Digest::of_parts(&[&server.issuer, &server.token_endpoint, &self.urls.callback])
            .to_string();
        let stored = self
            .credentials
            .store
            .credential(&install.id, CLIENT)
            .await?;
        if let Some(row) = stored.filter(|row| {
            row.id == id && row.renew_at_ms.is_none_or(|expiry| expiry > time::now_ms())
        }) && let Some(grant) = self
            .credentials
            .material(install, &row)
            .await
            .unwrap_or_default()
            .grant
        {
            return Ok(grant.client);
        }
        let method = server.first_supported(&["none", "client_secret_basic", IN_BODY]);
        let registered = self.register(install, server, method).await?;
        let method = registered
            .token_endpoint_auth_method
            .as_deref()
            .unwrap_or(method);
        let client = Client {
            secret: registered.client_secret.filter(|_| method != "none"),
            secret_in_body: method == IN_BODY,
            ..client(registered.client_id, false)
        };
        let renew_at_ms = registered
            .client_secret_expires_at
            .filter(|seconds| *seconds > 0)
            .map(|seconds| seconds.saturating_mul(1000));
        let row = toolbay_store::CredentialRow {
            id,
            renew_at_ms,
            ..new_row(CLIENT.to_owned(), BTreeSet::new())
        };
        let grant = TokenGrant {
            client: client.clone(),
            resource: None,
            scopes: Vec::new(),
            refresh_token: None,
        };
        self.credentials
            .save(
                install,
                &row,
                &Material {
                    grant: Some(grant),
                    ..Material::default()
                },
            )
            .await?;
        Ok(client)
    }

    async fn register(
        &self,
        install: &Install,
        server: &ServerMetadata,
        auth_method: &str,
    ) -> Result<Registered> {
        let url = server.registration_endpoint.clone().ok_or_else(|| {
            failed(format!(
                "the authorization server registers no clients: make one there that redirects to {}, \
                 and give it as the install's `oauth.clientId`",
                self.urls.callback,
            ))
        })?;
        let answer = self
            .send(
                install,
                Request::post_json(url, self.urls.metadata(auth_method).to_string()),
            )
            .await?;
        if answer.status < 300
            && let Ok(registered) = serde_json::from_slice(&answer.body)
        {
            return Ok(registered);
        }
        let reply: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let cause = reply["error_description"]
            .as_str()
            .or(reply["error"].as_str())
            .unwrap_or_default();
        Err(failed(format!(
            "the authorization server answered HTTP {} to registering a client {:?}",
            answer.status,
            excerpt(cause, 200)
        )))
    }
}
