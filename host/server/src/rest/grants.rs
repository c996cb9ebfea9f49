//! The clients that people have let act in their name.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_door::extract::{Auth, Query, Segments};
use toolbay_door::reply::{Json, NoContent, Reply, no_content};
use toolbay_login::{Logins, destination_of};
use toolbay_model::grant::{self, ClientKind};
use toolbay_model::{Caller, Code, OrgId, Role, UserId, time};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    id: Arc<str>,
    org: OrgId,
    user: UserId,
    /// What the client acts as.
    role: Role,
    kind: ClientKind,
    /// The name that the client gave itself.
    client: String,
    /// Where its code was sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    destination: Option<String>,
    created_at: i64,
    /// When the provider last vouched for the user.
    confirmed_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Grants")]
pub struct GrantList {
    grants: Vec<Grant>,
}

#[derive(Deserialize, JsonSchema)]
pub struct GrantQuery {
    org: Option<OrgId>,
    user: Option<UserId>,
}

impl From<grant::Grant> for Grant {
    fn from(grant: grant::Grant) -> Self {
        Self {
            role: grant.identity().role,
            id: grant.id,
            org: grant.person.org,
            user: grant.person.user,
            kind: grant.client.kind,
            client: grant.client.name,
            destination: grant
                .request
                .map(|request| destination_of(&request.redirect_uri)),
            created_at: time::to_seconds(grant.created_at_ms),
            confirmed_at: time::to_seconds(grant.confirmation.confirmed_at_ms),
        }
    }
}

pub async fn list(
    State(logins): State<Option<Arc<Logins>>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<GrantQuery>,
) -> Reply<Json<GrantList>> {
    let found = match logins {
        Some(logins) => {
            logins
                .list(&caller, query.org.as_ref(), query.user.as_ref())
                .await?
        }
        None => Vec::new(),
    };
    Ok(Json::of(&GrantList {
        grants: found.into_iter().map(Grant::from).collect(),
    }))
}

pub async fn end(
    State(logins): State<Option<Arc<Logins>>>,
    Auth(caller): Auth<Caller>,
    Segments(id): Segments<String>,
) -> Reply<NoContent> {
    let logins = logins.ok_or_else(|| {
        Code::NotFound.because("there is no such grant, as people do not sign in at this host")
    })?;
    let ended = logins.delete(&caller, &id).await?;
    Ok(no_content().audit_details(Grant::from(ended)))
}
