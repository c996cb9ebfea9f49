//! Every route, as one table. `toolbay routes` prints it, and a test walks what that prints.

use axum::Router;
use axum::extract::FromRef;
use axum::http::Method;
use axum::routing::{self, MethodRouter};
use toolbay_door::operation::{Describe, Handler};
use toolbay_door::rest::call::call_route;
use toolbay_door::router::{self, ReadyRoute};
use toolbay_door::strict::StrictInput;
use toolbay_door::{mcp, protected_resource};

use crate::rest::{
    approvals, audit, catalog, controls, credentials, grants, health, install_health, installs,
    items, keys, org_files, orgs, packages, payments, plugins, policy, private_origins, quotas,
    rollouts, servers, sign_in, skill_index, skills, sources, tasks, tools, upgrades, usage,
    webhooks,
};
use crate::state::RouterState;
use crate::written_objects::object_written_by;
use crate::{console, login, openapi};

#[derive(Clone)]
pub struct Route {
    pub method: Method,
    pub path: String,
    handler: fn(&RouterState) -> MethodRouter,
    pub(crate) handler_name: &'static str,
    pub(crate) describe: Describe,
    /// What the audit log calls the change that it makes.
    pub(crate) action: Option<&'static str>,
}

/// The routes under `prefix` also answer under `alias`.
struct Alias {
    prefix: &'static str,
    alias: &'static str,
}

const ALIASES: [Alias; 5] = [
    Alias {
        prefix: "/v1/mcp",
        alias: "/mcp",
    },
    Alias {
        prefix: "/v1/tools",
        alias: "/v1/tool",
    },
    Alias {
        prefix: "/v1/tools/skills",
        alias: "/v1/skills",
    },
    Alias {
        prefix: "/v1/tools/plugins",
        alias: "/v1/plugins",
    },
    Alias {
        prefix: "/v1/tools/mcp/servers",
        alias: "/v1/mcp/servers",
    },
];

/// Each row is a method, a path, a handler and, after `=>`, the action of a route that changes something.
/// The routes that calls take name, after `as`, the function of `toolbay-door` that makes them.
macro_rules! routes {
    ($($method:ident $path:literal $handler:path $(as $make:path)? $(=> $action:literal)?,)*) => {
        vec![$(Route {
            method: Method::$method,
            path: $path.to_owned(),
            handler: route_maker!($method, $handler $(, $make)?),
            handler_name: stringify!($handler),
            describe: $handler.describer(),
            action: None$(.or(Some($action)))?,
        },)*]
    };
}

macro_rules! route_maker {
    ($method:ident, $handler:path) => {
        |state| routing::on(routing::MethodFilter::$method, $handler).with_state(state.clone())
    };
    ($method:ident, $handler:path, $make:path) => {
        |state| $make(FromRef::from_ref(state))
    };
}

/// Without the aliases.
pub fn table() -> Vec<Route> {
    routes! {
        GET "/" console::page,
        GET "/console.js" console::script,
        GET "/console.css" console::styles,
        GET "/openapi.json" openapi::serve,
        GET "/healthz" health::live,
        GET "/readyz" health::ready,
        GET "/metrics" health::metrics,
        POST "/v1/mcp" mcp::post as mcp::post_route,
        GET "/v1/mcp" mcp::get,
        POST "/v1/mcp/" mcp::post as mcp::post_route,
        GET "/v1/mcp/" mcp::get,
        GET "/.well-known/oauth-protected-resource" protected_resource::metadata,
        GET "/.well-known/oauth-protected-resource/v1/mcp" protected_resource::metadata,
        GET "/.well-known/oauth-protected-resource/mcp" protected_resource::metadata,
        GET "/.well-known/oauth-authorization-server" login::metadata,
        POST "/oauth/register" login::register,
        GET "/oauth/authorize" login::browser::authorize,
        GET "/oauth/console" login::browser::console,
        GET "/oauth/callback" login::browser::callback,
        POST "/oauth/consent" login::browser::consent,
        POST "/oauth/token" login::token,
        POST "/oauth/revoke" login::revoke,
        GET "/.well-known/agent-skills/index.json" skill_index::index,
        GET "/.well-known/agent-skills/{name}/{file}" skill_index::artifact,
        GET "/v1/tools" tools::list,
        POST "/v1/tools/call" tools::call as call_route,
        POST "/v1/tools/run" tools::run,
        GET "/v1/tools/prompts" items::prompts,
        POST "/v1/tools/prompts/get" items::get_prompt,
        GET "/v1/tools/resources" items::resources,
        GET "/v1/tools/resources/templates" items::templates,
        POST "/v1/tools/resources/read" items::read,
        GET "/v1/tools/tasks" tasks::list,
        POST "/v1/tools/tasks" tasks::start,
        GET "/v1/tools/tasks/{id}" tasks::get,
        POST "/v1/tools/tasks/{id}/answers" tasks::answer,
        POST "/v1/tools/tasks/{id}/cancel" tasks::cancel => "tasks.cancel",
        GET "/v1/tools/activation" tools::activation,
        PUT "/v1/tools/activation" tools::change_activation => "activation.change",
        GET "/v1/tools/activation/changes" tools::changed,
        GET "/v1/tools/activation/projects" tools::by_project,
        GET "/v1/tools/catalog" catalog::list,
        GET "/v1/tools/catalog/sync" catalog::progress,
        POST "/v1/tools/catalog/sync" catalog::sync => "catalog.sync",
        GET "/v1/tools/catalog/{id}" catalog::get,
        PATCH "/v1/tools/catalog/{id}" catalog::curate => "catalog.curate",
        GET "/v1/tools/skills" skills::as_tools,
        POST "/v1/tools/skills" skills::put => "skills.put",
        GET "/v1/tools/skills/authored" skills::authored,
        DELETE "/v1/tools/skills/authored" skills::delete_named_authored => "skills.delete",
        DELETE "/v1/tools/skills/{id}" skills::delete => "skills.delete",
        GET "/v1/tools/plugins" plugins::mounted,
        POST "/v1/tools/plugins/build" plugins::build => "plugins.build",
        GET "/v1/tools/plugins/authored" plugins::authored,
        GET "/v1/tools/plugins/authored/{name}" plugins::code,
        PUT "/v1/tools/plugins/authored/{name}" plugins::upload => "plugins.upload",
        DELETE "/v1/tools/plugins/authored/{name}" plugins::delete => "plugins.delete",
        GET "/v1/tools/mcp/servers" servers::list,
        POST "/v1/tools/mcp/servers" servers::add => "servers.add",
        DELETE "/v1/tools/mcp/servers/{id}" servers::delete => "servers.delete",
        GET "/v1/tools/me" keys::me,
        GET "/v1/tools/keys" keys::list,
        POST "/v1/tools/keys" keys::create => "keys.create",
        DELETE "/v1/tools/keys/{id}" keys::revoke => "keys.revoke",
        GET "/v1/tools/grants" grants::list,
        DELETE "/v1/tools/grants/{id}" grants::end => "grants.end",
        DELETE "/v1/tools/users/{user}" keys::offboard => "users.offboard",
        GET "/v1/tools/sources" sources::list,
        PUT "/v1/tools/sources/{source}" rollouts::mount => "sources.mount",
        DELETE "/v1/tools/sources/{source}" sources::unmount => "sources.unmount",
        GET "/v1/tools/sources/{source}/installs" sources::installs,
        GET "/v1/tools/sources/{source}/versions" sources::versions,
        POST "/v1/tools/sources/{source}/upgrade" rollouts::upgrade => "sources.upgrade",
        POST "/v1/tools/sources/{source}/promote" rollouts::promote => "sources.promote",
        POST "/v1/tools/sources/{source}/rollback" rollouts::roll_back => "sources.rollback",
        GET "/v1/tools/packages" packages::inspect,
        GET "/v1/tools/registries" packages::logins,
        GET "/v1/tools/registries/{registry}" packages::login,
        PUT "/v1/tools/registries/{registry}" packages::log_in => "registries.put",
        DELETE "/v1/tools/registries/{registry}" packages::log_out => "registries.delete",
        GET "/v1/tools/trust" packages::trust,
        PUT "/v1/tools/trust" packages::put_trust => "trust.put",
        GET "/v1/tools/installs" installs::list,
        GET "/v1/tools/installs/outdated" upgrades::outdated,
        GET "/v1/tools/installs/builds" servers::builds,
        GET "/v1/tools/installs/health" install_health::report,
        GET "/v1/tools/installs/{source}/{name}" installs::get,
        PUT "/v1/tools/installs/{source}/{name}" installs::put => "installs.put",
        PATCH "/v1/tools/installs/{source}/{name}" installs::patch => "installs.patch",
        DELETE "/v1/tools/installs/{source}/{name}" installs::delete => "installs.delete",
        POST "/v1/tools/installs/{source}/{name}/refresh" installs::refresh => "installs.refresh",
        POST "/v1/tools/installs/{source}/{name}/rollback" installs::roll_back => "installs.rollback",
        POST "/v1/tools/installs/{source}/{name}/upgrade" upgrades::upgrade => "installs.upgrade",
        POST "/v1/tools/installs/{source}/{name}/check" installs::check => "installs.check",
        GET "/v1/tools/installs/{source}/{name}/versions" installs::versions,
        GET "/v1/tools/installs/{source}/{name}/versions/{version}" installs::version,
        GET "/v1/tools/installs/{source}/{name}/logs" installs::logs,
        PUT "/v1/tools/installs/{source}/{name}/credential" credentials::put => "credentials.put",
        PATCH "/v1/tools/installs/{source}/{name}/credential" credentials::lend => "credentials.lend",
        DELETE "/v1/tools/installs/{source}/{name}/credential" credentials::delete => "credentials.delete",
        POST "/v1/tools/installs/{source}/{name}/authorize" sign_in::authorize => "credentials.authorize",
        POST "/v1/tools/installs/{source}/{name}/confirm" sign_in::confirm => "credentials.confirm",
        GET "/v1/tools/oauth/start" sign_in::start,
        GET "/v1/tools/oauth/{server}/callback" sign_in::callback,
        GET "/v1/tools/oauth/{server}/client.json" sign_in::client_id_document,
        GET "/v1/tools/oauth/callback" sign_in::shared_callback,
        GET "/v1/tools/oauth/client.json" sign_in::shared_client_id_document,
        GET "/v1/tools/export" org_files::export,
        POST "/v1/tools/apply" org_files::apply => "org.apply",
        GET "/v1/tools/audit" audit::list,
        GET "/v1/tools/audit/{id}" audit::get,
        GET "/v1/tools/usage" usage::report,
        GET "/v1/tools/orgs" orgs::list,
        GET "/v1/tools/webhooks" webhooks::list,
        GET "/v1/tools/webhooks/{name}" webhooks::get,
        PUT "/v1/tools/webhooks/{name}" webhooks::put => "webhooks.put",
        DELETE "/v1/tools/webhooks/{name}" webhooks::delete => "webhooks.delete",
        POST "/v1/tools/webhooks/{name}/test" webhooks::test => "webhooks.test",
        GET "/v1/tools/policy" policy::get,
        PUT "/v1/tools/policy" policy::put => "policy.put",
        GET "/v1/tools/rules" controls::rules,
        PUT "/v1/tools/rules" controls::put_rules => "rules.put",
        POST "/v1/tools/rules/explain" controls::explain,
        GET "/v1/tools/approvals" approvals::list,
        GET "/v1/tools/approvals/{id}" approvals::get,
        POST "/v1/tools/approvals/{id}/approve" approvals::approve => "approvals.approve",
        POST "/v1/tools/approvals/{id}/reject" approvals::reject => "approvals.reject",
        GET "/v1/tools/guards" controls::guards,
        GET "/v1/tools/guards/{name}" controls::guard,
        PUT "/v1/tools/guards/{name}" controls::put_guard => "guards.put",
        DELETE "/v1/tools/guards/{name}" controls::delete_guard => "guards.delete",
        GET "/v1/tools/recording" controls::recording,
        PUT "/v1/tools/recording" controls::put_recording => "recording.put",
        GET "/v1/tools/private-origins" private_origins::list,
        PATCH "/v1/tools/private-origins" private_origins::change => "private_origins.change",
        GET "/v1/tools/quotas" quotas::get,
        PATCH "/v1/tools/quotas" quotas::set => "quotas.set",
        GET "/v1/tools/prices" payments::prices,
        GET "/v1/tools/prices/{tool}" payments::price,
        PUT "/v1/tools/prices/{tool}" payments::put_price => "prices.put",
        DELETE "/v1/tools/prices/{tool}" payments::delete_price => "prices.delete",
        GET "/v1/tools/payments" payments::list,
        POST "/v1/tools/payments/{id}/resolve" payments::resolve => "payments.resolve",
    }
}

/// With the aliases.
pub fn all_routes() -> Vec<Route> {
    let mut routes = Vec::new();
    for route in table() {
        routes.push(route.clone());
        for Alias { prefix, alias } in ALIASES {
            if let Some(rest) = route.path.strip_prefix(prefix) {
                routes.push(Route {
                    path: format!("{alias}{rest}"),
                    ..route.clone()
                });
            }
        }
    }
    routes
}

pub fn router(state: &RouterState) -> Router {
    let routes = all_routes().into_iter().map(|route| ReadyRoute {
        handler: (route.handler)(state),
        strict: (!is_tolerant(&route)).then(|| {
            let limits = FromRef::from_ref(state);
            StrictInput::new(route.describe, route.action, object_written_by, limits)
        }),
        action: route.action,
        path: route.path,
    });
    router::of(
        routes.collect(),
        &FromRef::from_ref(state),
        &FromRef::from_ref(state),
    )
}

/// Browsers, probes and OAuth's parties add parameters of their own.
fn is_tolerant(route: &Route) -> bool {
    let modules = ["console::", "login::", "protected_resource::"];
    let handlers = ["health::live", "health::ready"];
    route.path.contains("/oauth/")
        || modules
            .iter()
            .any(|module| route.handler_name.starts_with(module))
        || handlers.contains(&route.handler_name)
}
