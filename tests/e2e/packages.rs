//! Plugins and sources from an OCI registry.

use serde_json::{Value, json};
use toolbay_harness::guests::{self, Version};
use toolbay_harness::oci::{OciRegistry, PASSWORD, USERNAME, digest_of};
use toolbay_harness::{Answer, Api, OwnCache, Toolbay, succeed};

pub async fn install(host: &Api, name: &str, reference: &str) -> Answer {
    host.put(
        &format!("plugins/authored/{name}"),
        json!({ "oci": reference }),
    )
    .await
}

pub async fn last_record(host: &Api, action: &str) -> Value {
    host.get(&format!("audit?action={action}&limit=1"))
        .await
        .expect(200)["records"][0]
        .clone()
}

/// The same plugin, under a digest of its own.
pub fn tiny(variant: usize) -> Vec<u8> {
    guests::with_padding(&guests::handwritten("", ""), variant)
}

#[tokio::test]
async fn a_package_is_granted_nothing_on_its_own_word() {
    let host = Toolbay::start();
    let registry = OciRegistry::start();
    let asks = json!({ "origins": ["http://127.0.0.1:9"], "tools": ["other"], "secrets": ["token"], "configSchema": { "type": "object" } });
    let digest = registry.publish("team/probe:1", guests::probe(), asks.clone());
    let reference = registry.reference("team/probe:1");

    let inspected = host
        .get(&format!("packages?oci={reference}"))
        .await
        .expect(200);
    assert_eq!(inspected["digest"], digest);
    for (kind, asked) in asks.as_object().unwrap() {
        assert_eq!(&inspected["asks"][kind], asked);
    }
    assert!(registry.blob_store.seen().is_empty());

    let installed = install(&host, "p", &reference).await.expect(201);
    assert_eq!(installed["missing"], json!(["http://127.0.0.1:9", "other"]));
    assert_eq!(installed["package"]["oci"], format!("{reference}@{digest}"));
    host.activate_all().await;
    host.call("p_fetch", json!({ "url": "http://127.0.0.1:9" }))
        .await
        .refused(424, "egress_denied");
    assert_eq!(
        last_record(&host, "plugins.upload").await["details"]["packageDigest"],
        digest
    );
}

#[tokio::test]
async fn a_login_serves_only_its_org_and_its_registry() {
    let host = Toolbay::start();
    let registry = OciRegistry::start();
    registry.publish("private/p:1", &tiny(0), json!({}));
    let reference = registry.reference("private/p:1");
    let path = format!("registries/{}", registry.host());
    install(&host, "p", &reference).await.refused_with(
        502,
        "registry_failed",
        "toolbay registries login",
    );
    host.put(
        &path,
        json!({ "username": USERNAME, "password": "another-password" }),
    )
    .await
    .expect(201);
    install(&host, "p", &reference)
        .await
        .refused_with(502, "registry_failed", "does not let");
    host.put(&path, json!({ "username": USERNAME, "password": PASSWORD }))
        .await
        .expect(200);
    install(&host, "p", &reference).await.expect(201);

    assert_eq!(registry.blob_store.seen()[0].header("authorization"), "");
    install(&host.key_for("other", "admin").await, "p", &reference)
        .await
        .refused_with(502, "registry_failed", "wants a login");
    let elsewhere = OciRegistry::start();
    elsewhere.publish("private/p:1", &tiny(0), json!({}));
    install(&host, "q", &elsewhere.reference("private/p:1"))
        .await
        .refused_with(502, "registry_failed", "wants a login");
    assert_eq!(host.files_holding(PASSWORD), [""; 0]);

    host.delete(&path).await.expect(204);
    assert_eq!(
        host.run_sql("registry", "SELECT CAST(COUNT(*) AS TEXT) FROM sealed"),
        "0"
    );
}

#[tokio::test]
async fn a_registry_is_under_the_address_policy() {
    let host = Toolbay::start_with(&[("EGRESS_ALLOW", "")]);
    let registry = OciRegistry::start();
    registry.publish("p:1", &tiny(0), json!({}));
    install(
        &host.key_for("acme", "admin").await,
        "p",
        &registry.reference("p:1"),
    )
    .await
    .refused(400, "address_refused");
    assert!(registry.front.seen().is_empty());
}

#[tokio::test]
async fn what_is_not_the_artifact_that_was_named_is_refused() {
    let host = Toolbay::start();
    let registry = OciRegistry::start();
    registry.publish("changed:1", &tiny(1), json!({}));
    registry.store(&format!("changed/blobs/{}", digest_of(&tiny(1))), tiny(2));
    let swapped = registry.publish("swapped:1", &tiny(0), json!({}));
    registry.store(&format!("swapped/manifests/{swapped}"), "{}");
    registry.add_manifest(
        "image:1",
        &json!({ "layers": [registry.add_blob("image", "application/x-tar", b"tar")] }),
    );
    registry.add_manifest("huge:1", &json!({ "layers": [{ "mediaType": "application/wasm", "digest": swapped, "size": 1_u64 << 40 }] }));
    registry.publish("greedy:1", &tiny(0), json!({ "origins": ["*"] }));

    for (name, status, code, cause) in [
        (
            "changed:1",
            422,
            "invalid_component",
            "the layer that the registry gave does not have its digest",
        ),
        (
            &format!("swapped@{swapped}"),
            422,
            "invalid_component",
            "the manifest that the registry gave",
        ),
        ("image:1", 422, "invalid_component", "application/x-tar"),
        ("huge:1", 413, "too_large", "the limit is 32 MiB"),
        ("greedy:1", 422, "invalid_component", "toolbay.asks"),
        ("absent:1", 404, "not_found", "has no"),
        (
            "untagged",
            400,
            "invalid_request",
            "neither a tag nor a digest",
        ),
    ] {
        install(&host, "p", &registry.reference(name))
            .await
            .refused_with(status, code, cause);
    }
    assert_eq!(
        host.get("installs").await.expect(200)["installs"],
        json!([])
    );
}

#[tokio::test]
async fn what_was_pulled_runs_with_the_registry_gone() {
    let cache = tempfile::tempdir().unwrap();
    let mut host = Toolbay::start();
    let registry = OciRegistry::start();
    registry.publish("p:1", &tiny(0), json!({}));
    registry.publish("team:1", &tiny(1), json!({}));
    registry.publish("team:2", &tiny(2), json!({}));
    install(&host, "p", &registry.reference("p:1"))
        .await
        .expect(201);
    host.put(
        "sources/team",
        json!({ "oci": registry.reference("team:1") }),
    )
    .await
    .expect(201);
    host.put("installs/team/t", json!({})).await.expect(201);
    host.post("sources/team/upgrade", json!({}))
        .await
        .expect(200);
    host.activate_all().await;
    drop(registry);

    host.restart().unwrap();
    let backup = cache.path().join("backup");
    succeed(host.command("backup").arg(&backup));
    let master_key = std::fs::read_to_string(host.data_folder().join("master.key")).unwrap();
    let other_cache = OwnCache::with_built_ins();
    let restored = Toolbay::restored_from(
        &backup,
        &[("MASTER_KEY", &master_key), other_cache.setting()],
    );
    for host in [&host, &restored] {
        assert_eq!(host.call("p_run", json!({})).await.result(), true);
        assert_eq!(host.call("t_run", json!({})).await.result(), true);
        assert_eq!(
            host.post("sources/team/rollback", json!({}))
                .await
                .expect(200)["version"],
            1
        );
        assert_eq!(host.call("t_run", json!({})).await.result(), true);
    }
}

#[tokio::test]
async fn one_file_brings_a_login_with_the_package_that_needs_it() {
    let host = Toolbay::start();
    let registry = OciRegistry::start();
    let digest = registry.publish("private/p:1", &Version::First.component(), json!({}));
    let reference = registry.reference("private/p:1");
    let mut file = json!({
        "toolbay": 1,
        "registries": { registry.host(): { "username": USERNAME, "password": PASSWORD } },
        "installs": { "plugin/p": { "oci": reference, "config": { "url": "http://127.0.0.1:9" } } },
    });
    host.post("apply?dryRun=true", file.clone())
        .await
        .expect(200);
    assert_eq!(
        host.get("registries").await.expect(200)["registries"],
        json!([])
    );
    let plan = host.post("apply", file.clone()).await.expect(200);
    assert!(
        plan["warnings"][0]
            .as_str()
            .unwrap()
            .contains("asks for http://127.0.0.1:9"),
        "{plan}"
    );

    registry.publish("private/p:1", &tiny(0), json!({}));
    let requests = registry.front.seen().len();
    let exported = host.get("export").await.expect(200);
    assert_eq!(
        exported["installs"]["plugin/p"]["oci"],
        format!("{reference}@{digest}")
    );
    assert!(!exported.to_string().contains(PASSWORD));
    for same in [&file, &exported] {
        assert_eq!(
            host.post("apply?prune=true", same.clone())
                .await
                .expect(200)["changes"],
            json!([])
        );
    }
    assert_eq!(registry.front.seen().len(), requests);

    file["installs"] = exported["installs"].clone();
    let other = host.key_for("other", "admin").await;
    other.post("apply", file).await.expect(200);
    assert_eq!(other.tool_names().await, ["p_old", "p_show"]);
}
