//! Packages in registries, and what an org pulls them with: its logins, and the keys that it trusts.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolbay_door::extract::{Auth, Component, Conditional, JsonBody, Query, Segments};
use toolbay_door::reply::{Json, NoContent, Reply, Stored, no_content};
use toolbay_model::package::{Asks, Package, Trust};
use toolbay_model::{Admin, Digest, Reference, RegistryHost, Result, Slug, Tag};
use toolbay_registry::{LoginRequest, Offered, Packages, TrustReport};

#[derive(Deserialize, JsonSchema)]
pub struct FromRegistry {
    /// `host/repository:tag`, or with `@sha256:…` in place of the tag.
    oci: Reference,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PulledPackage {
    oci: Reference,
    /// Of its manifest.
    digest: Option<String>,
    /// The fingerprints of the trusted keys that signed it.
    signers: Vec<String>,
    asks: Asks,
}

#[derive(Serialize, JsonSchema)]
pub struct InspectedPackage {
    #[serde(flatten)]
    package: PulledPackage,
    bytes: usize,
    /// Why the org could not install it.
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct RegistryLogin {
    registry: RegistryHost,
    username: String,
}

#[derive(Serialize, JsonSchema)]
pub struct RegistryLogins {
    registries: Vec<RegistryLogin>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OrgTrust {
    #[serde(flatten)]
    trust: Trust,
    fingerprints: BTreeMap<Slug, String>,
    operator_fingerprints: Vec<String>,
    operator_requires_signed: bool,
    /// The installs, as `source/name`, whose code would now be refused. They run on.
    unsigned: Vec<String>,
}

impl From<Package> for PulledPackage {
    fn from(package: Package) -> Self {
        Self {
            digest: package.oci.digest.map(Digest::prefixed),
            oci: package.oci,
            signers: package.signers,
            asks: package.asks,
        }
    }
}

impl From<TrustReport> for OrgTrust {
    fn from(report: TrustReport) -> Self {
        Self {
            trust: report.trust,
            fingerprints: report.fingerprints.into_iter().collect(),
            operator_fingerprints: report
                .operator
                .keys
                .iter()
                .map(|key| key.fingerprint())
                .collect(),
            operator_requires_signed: report.operator.require_signed,
            unsigned: report
                .unsigned
                .iter()
                .map(|install| format!("{}/{}", install.source.name, install.name))
                .collect(),
        }
    }
}

pub fn offered_in<T>(body: Component<T>) -> Result<Offered> {
    if body.is_json() {
        Ok(Offered::Package(body.parse::<FromRegistry>()?.oci))
    } else {
        Ok(Offered::Upload(body.bytes.into()))
    }
}

/// Adds to an audit record's details where the code came from, and who signed it.
pub fn with_provenance(mut details: Value, package: Option<&Package>) -> Value {
    if let Some(Package { oci, signers, .. }) = package {
        details["oci"] = json!(oci);
        details["packageDigest"] = json!(oci.digest.map(Digest::prefixed));
        details["signers"] = json!(signers);
    }
    details
}

pub async fn inspect(
    State(packages): State<Arc<Packages>>,
    Auth(admin): Auth<Admin>,
    Query(query): Query<FromRegistry>,
) -> Reply<Json<InspectedPackage>> {
    let mut found = packages.inspect(&admin, &query.oci).await?;
    found.package.asks.config_schema = found.config_schema;
    Ok(Json::of(&InspectedPackage {
        package: found.package.into(),
        bytes: found.bytes,
        refusal: found.refusal,
    }))
}

pub async fn logins(
    State(packages): State<Arc<Packages>>,
    Auth(admin): Auth<Admin>,
) -> Reply<Json<RegistryLogins>> {
    let logins = packages.logins(&admin).await?.into_iter();
    let registries = logins.map(|(registry, login)| RegistryLogin {
        registry,
        username: login.username,
    });
    Ok(Json::of(&RegistryLogins {
        registries: registries.collect(),
    }))
}

pub async fn login(
    State(packages): State<Arc<Packages>>,
    Auth(admin): Auth<Admin>,
    Segments(registry): Segments<RegistryHost>,
) -> Reply<Json<RegistryLogin>> {
    let stored = packages.login(&admin, &registry).await?;
    let tag = stored.tag();
    Ok(Json::of(&RegistryLogin {
        registry,
        username: stored.username,
    })
    .tagged(tag))
}

pub async fn log_in(
    State(packages): State<Arc<Packages>>,
    Conditional(admin): Conditional,
    Segments(registry): Segments<RegistryHost>,
    JsonBody(request): JsonBody<LoginRequest>,
) -> Reply<Stored<RegistryLogin>> {
    let username = request.username.clone();
    let (is_new, tag) = packages.log_in(&admin, &registry, request).await?;
    let login = RegistryLogin { registry, username };
    Ok(Json::of(&login)
        .tagged(tag)
        .created_if(is_new)
        .audit_details(&login))
}

pub async fn log_out(
    State(packages): State<Arc<Packages>>,
    Conditional(admin): Conditional,
    Segments(registry): Segments<RegistryHost>,
) -> Reply<NoContent> {
    packages.log_out(&admin, &registry).await?;
    Ok(no_content())
}

pub async fn trust(
    State(packages): State<Arc<Packages>>,
    Auth(admin): Auth<Admin>,
) -> Reply<Json<OrgTrust>> {
    let stored = OrgTrust::from(packages.trust(&admin).await?);
    Ok(Json::of(&stored).tagged(Tag::of(&stored.trust)))
}

pub async fn put_trust(
    State(packages): State<Arc<Packages>>,
    Conditional(admin): Conditional,
    JsonBody(trust): JsonBody<Trust>,
) -> Reply<Json<OrgTrust>> {
    let stored = OrgTrust::from(packages.set_trust(&admin, trust).await?);
    let details =
        json!({ "keys": stored.fingerprints, "requireSigned": stored.trust.require_signed });
    Ok(Json::of(&stored)
        .tagged(Tag::of(&stored.trust))
        .audit_resource(admin.org())
        .audit_details(details))
}
