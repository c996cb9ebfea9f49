//! The router's state. No handler takes it whole: each names the parts that it uses, as `State<Part>`.

use std::sync::Arc;

use axum::extract::FromRef;
use tokio_util::sync::CancellationToken;
use toolbay_auth::{Continuations, Keys, OAuth};
use toolbay_calls::Calls;
use toolbay_catalog::Catalog;
use toolbay_door::extract::Authenticator;
use toolbay_door::mcp;
use toolbay_door::protected_resource::ProtectedResource;
use toolbay_door::public_url::PublicUrl;
use toolbay_door::rest::Door;
use toolbay_ledger::{Payments, Records, SealedTexts};
use toolbay_login::Logins;
use toolbay_model::Limits;
use toolbay_policy::{
    Activations, Approvals, Explainer, OrgControls, OrgFiles, OrgQuotas, Policies, PublishedSkills,
    Resolver, ToolLists, Webhooks,
};
use toolbay_registry::{
    InstallCredentials, Installs, Packages, Plugins, Prices, PrivateOrigins, Servers, Skills,
    Sources, Upgrades,
};
use toolbay_runner::GuestLogs;

use crate::console::ConsoleFiles;
use crate::metrics::Metrics;
use crate::wiring::Services;

#[derive(Clone)]
pub struct RouterState(pub Arc<Parts>);

pub struct Parts {
    pub services: Arc<Services>,
    pub authenticator: Arc<Authenticator>,
    pub door: Arc<Door>,
    pub mcp: Arc<mcp::Endpoint>,
    pub metrics: Arc<Metrics>,
    pub protected_resource: Arc<ProtectedResource>,
    pub console: ConsoleFiles,
    /// Cancelled once the host has begun to stop.
    pub stopping: CancellationToken,
}

/// Each row lets a handler take that type, and says where in [`Parts`] it is.
macro_rules! parts {
    ($($part:ty => $($field:ident).+,)*) => {$(
        impl FromRef<RouterState> for $part {
            fn from_ref(state: &RouterState) -> Self {
                Clone::clone(&state.0$(.$field)+)
            }
        }
    )*};
}

parts! {
    Arc<Activations> => services.activations,
    Arc<Approvals> => services.approvals,
    Arc<Authenticator> => authenticator,
    Arc<Calls> => services.calls,
    Arc<Catalog> => services.catalog,
    Arc<Continuations> => services.continuations,
    Arc<Door> => door,
    Arc<Explainer> => services.explainer,
    Arc<GuestLogs> => services.logs,
    Arc<InstallCredentials> => services.registry.credentials,
    Arc<Installs> => services.registry.installs,
    Arc<Keys> => services.keys,
    Arc<Limits> => services.limits,
    Arc<mcp::Endpoint> => mcp,
    Arc<Metrics> => metrics,
    Arc<OAuth> => services.oauth,
    Arc<OrgControls> => services.controls,
    Arc<OrgFiles> => services.org_files,
    Arc<OrgQuotas> => services.quotas,
    Arc<Packages> => services.registry.packages,
    Arc<Payments> => services.payments,
    Arc<Plugins> => services.registry.plugins,
    Arc<Policies> => services.policies,
    Arc<Prices> => services.registry.prices,
    Arc<PrivateOrigins> => services.registry.private_origins,
    Arc<ProtectedResource> => protected_resource,
    Arc<PublishedSkills> => services.published_skills,
    Arc<Records> => services.records,
    Arc<Resolver> => services.resolver,
    Arc<SealedTexts> => services.recordings,
    Arc<Servers> => services.registry.servers,
    Arc<Skills> => services.registry.skills,
    Arc<Sources> => services.registry.sources,
    Arc<ToolLists> => services.lists,
    Arc<Upgrades> => services.registry.upgrades,
    Arc<Webhooks> => services.webhooks,
    Option<Arc<Logins>> => services.logins,
    CancellationToken => stopping,
    ConsoleFiles => console,
    PublicUrl => services.public_url,
}
