//! Secrets in a real Vault.

use serde_json::{Value, json};
use toolbay_harness::mock::{Mock, Port};
use toolbay_harness::{Answer, Api, Peer, Toolbay, eventually, peer_command};

struct Vault {
    server: Peer,
    root: Api,
    unseal_key: Value,
}

/// Initialised and unsealed, with a key-value engine at `secret`.
async fn start_vault(folder: &std::path::Path) -> Vault {
    let port = Port::reserve_for_a_program();
    let url = port.url();
    let listener =
        json!({ "tcp": { "address": url.trim_start_matches("http://"), "tls_disable": true } });
    let config = json!({ "storage": { "inmem": {} }, "listener": listener, "disable_mlock": true, "disable_clustering": true });
    std::fs::write(folder.join("vault.json"), config.to_string()).unwrap();
    let server = Peer::at(
        url,
        peer_command("vault", None)
            .args(["server", "-config"])
            .arg(folder.join("vault.json")),
    );
    let anybody = Api::new(&server.url, "");
    eventually("Vault listens", async || {
        anybody
            .request("GET", "/v1/sys/health")
            .send()
            .await
            .is_ok()
    })
    .await;
    let made = anybody
        .put(
            "/v1/sys/init",
            json!({ "secret_shares": 1, "secret_threshold": 1 }),
        )
        .await
        .expect(200);
    let root = anybody.with_key(made["root_token"].as_str().unwrap());
    let key = json!({ "key": made["keys"][0] });
    root.put("/v1/sys/unseal", key.clone()).await.expect(200);
    root.post(
        "/v1/sys/mounts/secret",
        json!({ "type": "kv", "options": { "version": "2" } }),
    )
    .await
    .expect(204);
    eventually("the engine is ready", async || {
        root.get("/v1/secret/config").await.status == 200
    })
    .await;
    Vault {
        server,
        root,
        unseal_key: key,
    }
}

async fn paths_in(vault: &Api) -> usize {
    vault
        .get("/v1/secret/metadata/toolbay?list=true")
        .await
        .json()["data"]["keys"]
        .as_array()
        .map_or(0, Vec::len)
}

#[tokio::test]
async fn secrets_live_in_vault_from_their_move_to_their_erasure() {
    let folder = tempfile::tempdir().unwrap();
    let api = Mock::start(async |_| "ok");
    let mut host = Toolbay::start();
    let Vault {
        server,
        root: vault,
        unseal_key,
    } = start_vault(folder.path()).await;
    let with_secret = |value: &str| json!({ "allow": [api.url], "secrets": { "token": value } });
    let fetch = async |caller: &Api| -> Answer {
        caller
            .call(
                "p_fetch",
                json!({ "url": api.url, "headers": { "x-token": "{token}" } }),
            )
            .await
    };
    host.mount_probe().await;
    host.install_probe("p", with_secret("first-value")).await;
    host.install_probe("plain", json!({})).await;

    // The policy that docs/credentials.md gives.
    let policy = r#"path "secret/data/toolbay/*" { capabilities = ["create", "update", "read"] }
                    path "secret/metadata/toolbay/*" { capabilities = ["delete"] }"#;
    vault
        .put("/v1/sys/policies/acl/toolbay", json!({ "policy": policy }))
        .await
        .expect(204);
    let token = vault
        .post("/v1/auth/token/create", json!({ "policies": ["toolbay"] }))
        .await
        .expect(200)["auth"]["client_token"]
        .take();
    std::fs::write(
        folder.path().join("token"),
        format!("{}\n", token.as_str().unwrap()),
    )
    .unwrap();
    host.set("VAULT_URL", &server.url);
    host.set(
        "VAULT_TOKEN_FILE",
        folder.path().join("token").to_str().unwrap(),
    );
    host.restart().unwrap();
    assert_eq!(paths_in(&vault).await, 1);
    fetch(&host).await.result();

    host.install_probe("p", with_secret("second-value")).await;
    host.install_probe("doomed", with_secret("doomed-value"))
        .await;
    let member = host.key_for("default", "member").await;
    member
        .put(
            "installs/probe/p/credential",
            json!({ "secrets": { "token": "own-value" } }),
        )
        .await
        .expect(200);
    for caller in [&*host, &member] {
        fetch(caller).await.result();
    }
    assert_eq!(paths_in(&vault).await, 3);

    vault.put("/v1/sys/seal", json!({})).await.expect(204);
    fetch(&host)
        .await
        .refused_with(503, "secret_unavailable", "`token`");
    fetch(&member).await.refused(503, "secret_unavailable");
    host.put("installs/probe/new", with_secret("refused-value"))
        .await
        .refused(503, "secret_unavailable");
    host.call("plain_echo", json!({})).await.result();
    host.delete("installs/probe/doomed").await.expect(204);

    vault.put("/v1/sys/unseal", unseal_key).await.expect(200);
    fetch(&host).await.result();
    let sent: Vec<_> = api
        .seen()
        .iter()
        .map(|request| request.header("x-token").to_owned())
        .collect();
    assert_eq!(
        sent,
        ["first-value", "second-value", "own-value", "second-value"]
    );
    host.set("VAULT_URL", "");
    assert!(host.restart().unwrap_err().contains("in Vault"));
    host.set("VAULT_URL", &server.url);
    host.restart().unwrap();
    host.delete("installs/probe/p").await.expect(204);
    eventually("nothing is left in Vault", async || {
        paths_in(&vault).await == 0
    })
    .await;
}

#[tokio::test]
async fn a_periodic_token_is_renewed_and_a_mount_of_version_1_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let vault = start_vault(folder.path()).await;
    let policy = r#"path "+/data/toolbay/*" { capabilities = ["create", "update", "read"] } path "old/*" { capabilities = ["read"] }"#;
    vault
        .root
        .put("/v1/sys/policy/toolbay", json!({ "policy": policy }))
        .await
        .expect(204);
    vault
        .root
        .post("/v1/sys/mounts/old", json!({ "type": "kv" }))
        .await
        .expect(204);
    let mut host = Toolbay::start();
    let made = vault
        .root
        .post(
            "/v1/auth/token/create",
            json!({ "period": "6s", "policies": ["toolbay"] }),
        )
        .await
        .expect(200);
    host.set("VAULT_URL", &vault.server.url);
    host.set(
        "VAULT_TOKEN",
        made["auth"]["client_token"].as_str().unwrap(),
    );
    host.set("VAULT_MOUNT", "old");
    assert!(host.restart().unwrap_err().contains("version 2"));

    host.set("VAULT_MOUNT", "secret");
    host.restart().unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(8)).await;
    host.mount_probe().await;
    host.install_probe("p", json!({ "secrets": { "token": "the-secret" } }))
        .await;
    assert_eq!(paths_in(&vault.root).await, 1);
}
