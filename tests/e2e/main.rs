//! The real binary with real components, against mocks on loopback.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod access;
mod activation;
mod agents;
mod apply;
mod apply_races;
mod approvals;
mod audit;
mod author;
mod backups;
mod bent_agents;
mod bent_apis;
mod bent_servers;
mod bent_services;
mod bent_sign_ins;
mod bridges;
mod budgets;
mod build_caches;
mod builds;
mod callers;
mod cancellation_scope;
mod cancelled_payments;
mod catalog;
mod changes_during_payment;
mod checks;
mod clock_jumps;
mod command_line;
mod components;
mod config_keys;
mod connectors;
mod credential_names;
mod credentials;
mod deletion_races;
mod duplicate_keys;
mod durability;
mod edits_during_calls;
mod effects;
mod egress;
mod egress_proxy;
mod enabling;
mod explanations;
mod fair_queues;
mod file_variables;
mod floods;
mod governing;
mod graphql;
mod groups;
mod guards;
mod idempotency;
mod imports;
mod imposed_policy;
mod install_patches;
mod installs;
mod interleavings;
mod invalidation;
mod items;
mod items_of_servers;
mod lent_credentials;
mod listener_tls;
mod listing;
mod load;
mod logins;
mod manual;
mod master_keys;
mod mcp_endpoint;
mod mcp_streams;
mod member_views;
mod memory_budget;
mod mismatched_stores;
mod name_takeovers;
mod nesting;
mod npm;
mod oauth;
mod operator_view;
mod outdated_commands;
mod overlapping_listings;
mod packages;
mod payment_faults;
mod payments;
mod pinned_bindings;
mod pins;
mod plain_components;
mod plugin_state;
mod plugin_tests;
mod plugin_upgrades;
mod precedence;
mod preconditions;
mod project_admins;
mod questions;
mod quotas;
mod rate_refunds;
mod recording;
mod releases;
mod requests;
mod revocation;
mod rollouts;
mod rotation;
mod route_walk;
mod rules;
mod run_code;
mod sandbox;
mod script_endings;
mod script_values;
mod scripts;
mod search;
mod search_by_meaning;
mod secret_erasure;
mod secret_use;
mod servers;
mod setup_files;
mod sign_in_codes;
mod signatures;
mod skill_folders;
mod skills;
mod source_authors;
mod startup;
mod tasks;
mod transport;
mod unspent_payments;
mod upstream_sessions;
mod usage;
mod versions;
mod watching;
mod webhooks;

use serde_json::{Value, json};
use toolbay_harness::facilitator::Facilitator;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Api, Toolbay};

/// A host whose `p_*` tools are the probe's, installed by this request and activated.
async fn host_with_probe(request: Value) -> Toolbay {
    let host = Toolbay::start();
    host.mount_probe().await;
    host.install_probe("p", request).await;
    host
}

/// A host whose one tool, `up_work`, is activated.
async fn host_with_upstream(era: Era) -> (Toolbay, Upstream) {
    let host = Toolbay::start();
    let upstream = Upstream::start(era, &[tool("work")]);
    assert_eq!(
        host.add_server("up", &upstream.url).await["status"],
        json!("ok")
    );
    host.activate(&["up_work"]).await;
    (host, upstream)
}

/// As [`host_with_upstream`], with `up_work` at a price that is settled in that order.
async fn host_with_paid_tool(
    settle: &str,
    settings: &[(&str, &str)],
) -> (Toolbay, Upstream, Facilitator) {
    let facilitator = Facilitator::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let host = facilitator.host(settings);
    host.add_server("up", &upstream.url).await;
    host.activate(&["up_work"]).await;
    host.set_price("up_work", "0.0025", settle)
        .await
        .expect(200);
    (host, upstream, facilitator)
}

/// The admin of another org, who has the probe as `p`, installed by this request. The probe is mounted already.
async fn org_with_probe(host: &Toolbay, org: &str, request: Value) -> Api {
    let admin = host.key_for(org, "admin").await;
    admin.install_probe("p", request).await;
    admin
}
