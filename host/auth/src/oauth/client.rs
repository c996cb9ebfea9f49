//! Who the host is to an authorization server: a client that an admin gave, its client id document, or one that it registers.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_egress::Request;
use toolbay_model::{Code, Digest, Install, Result, excerpt, time};
use toolbay_store::CredentialRow;

use super::discovery::ServerMetadata;
use super::urls::{is_tag, tag_of};
use super::{Client, TokenGrant, failed};
use crate::OAuth;
use crate::credentials::{CLIENT, Material, new_row};

const IN_BODY: &str = "client_secret_post";

/// A client, and the redirect address that its authorization server has for it.
pub(super) struct Registration {
    pub client: Client,
    pub redirect_url: String,
}

fn metadata(redirect_url: &str, auth_method: &str) -> Value {
    json!({
        "client_name": "toolbay",
        "redirect_uris": [redirect_url],
        "application_type": if redirect_url.starts_with("https://") { "web" } else { "native" },
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": auth_method,
    })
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

    /// The id of the row that holds a client which was registered here with that address.
    fn registration_id(&self, redirect_url: &str) -> String {
        Digest::of_parts(&[&self.issuer, &self.token_endpoint, redirect_url]).to_string()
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
    /// The document for one authorization server or, with no tag, the one that the operator may publish elsewhere.
    pub fn client_id_document(&self, tag: Option<&str>) -> Result<Value> {
        if !tag.is_none_or(is_tag) {
            return Err(Code::NotFound.because("there is no such client id document"));
        }
        let mut document = metadata(&self.urls.callback(tag), "none");
        document["client_id"] = self.urls.client_document(tag).into();
        Ok(document)
    }

    /// The address that an admin registers for the install's client.
    pub fn redirect_url(&self, install: &Install) -> Option<String> {
        self.urls
            .callback_of_given(install.settings.oauth.as_ref()?)
    }

    pub(super) async fn client_at(
        &self,
        install: &Install,
        server: &ServerMetadata,
    ) -> Result<Registration> {
        let settings = install.settings.oauth.clone().unwrap_or_default();
        let mut client = Client {
            server: settings.server().unwrap_or(&server.issuer).to_owned(),
            token_url: server.token_endpoint.clone(),
            id: String::new(),
            secret: None,
            secret_in_body: server.first_supported(&["client_secret_basic", IN_BODY]) == IN_BODY,
            is_given: settings.client_id.is_some(),
            revocation_url: server.revocation_endpoint.clone(),
        };
        let own_tag = tag_of(&client.server);
        if let Some(id) = settings.client_id {
            client.id = id;
            let redirect_url = self
                .redirect_url(install)
                .unwrap_or_else(|| self.urls.callback(Some(&own_tag)));
            return Ok(Registration {
                client,
                redirect_url,
            });
        }
        // A published copy is one document, which cannot name each server's address.
        let document_tag = self
            .urls
            .published_client_document
            .is_none()
            .then_some(own_tag.as_str());
        let document_url = self.urls.client_document(document_tag);
        if server.client_id_metadata_document_supported && document_url.starts_with("https://") {
            client.id = document_url;
            let redirect_url = self.urls.callback(document_tag);
            return Ok(Registration {
                client,
                redirect_url,
            });
        }

        let _claim = self
            .renewals
            .lock(&(install.id.clone(), CLIENT.to_owned()))
            .await;
        if let Some(mut stored) = self.stored_registration(install, server, &own_tag).await? {
            stored.client.revocation_url = client.revocation_url;
            return Ok(stored);
        }
        let redirect_url = self.urls.callback(Some(&own_tag));
        let client = self
            .register(install, server, client, &redirect_url)
            .await?;
        Ok(Registration {
            client,
            redirect_url,
        })
    }

    async fn stored_registration(
        &self,
        install: &Install,
        server: &ServerMetadata,
        tag: &str,
    ) -> Result<Option<Registration>> {
        let row = self
            .credentials
            .store
            .credential(&install.id, CLIENT)
            .await?;
        let Some(row) =
            row.filter(|row| row.renew_at_ms.is_none_or(|expiry| expiry > time::now_ms()))
        else {
            return Ok(None);
        };
        let addresses = [self.urls.callback(Some(tag)), self.urls.callback(None)];
        let Some(redirect_url) = addresses
            .into_iter()
            .find(|url| server.registration_id(url) == row.id)
        else {
            return Ok(None);
        };
        let material = self.credentials.material(install, &row).await;
        Ok(material
            .unwrap_or_default()
            .grant
            .map(|grant| Registration {
                client: grant.client,
                redirect_url,
            }))
    }

    /// Gives `client` an id at the server, and stores it.
    async fn register(
        &self,
        install: &Install,
        server: &ServerMetadata,
        mut client: Client,
        redirect_url: &str,
    ) -> Result<Client> {
        let url = server.registration_endpoint.clone().ok_or_else(|| {
            failed(format!(
                "the authorization server registers no clients: make one there that redirects to {redirect_url}, \
                 and give it as the install's `oauth.clientId`"
            ))
        })?;
        let method = server.first_supported(&["none", "client_secret_basic", IN_BODY]);
        let request = Request::post_json(url, metadata(redirect_url, method).to_string());
        let registered = self.send_registration(install, request).await?;
        let method = registered
            .token_endpoint_auth_method
            .as_deref()
            .unwrap_or(method);
        client.id = registered.client_id;
        client.secret = registered.client_secret.filter(|_| method != "none");
        client.secret_in_body = method == IN_BODY;

        let row = CredentialRow {
            id: server.registration_id(redirect_url),
            renew_at_ms: registered
                .client_secret_expires_at
                .filter(|seconds| *seconds > 0)
                .map(|seconds| seconds.saturating_mul(1000)),
            ..new_row(CLIENT.to_owned(), BTreeSet::new())
        };
        let material = Material {
            grant: Some(TokenGrant {
                client: client.clone(),
                resource: None,
                scopes: Vec::new(),
                refresh_token: None,
                expires_at_ms: None,
            }),
            ..Material::default()
        };
        self.credentials
            .save(install, &row, None, &material)
            .await?;
        Ok(client)
    }

    async fn send_registration(&self, install: &Install, request: Request) -> Result<Registered> {
        let answer = self.send(install, request).await?;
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
