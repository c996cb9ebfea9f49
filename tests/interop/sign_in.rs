//! A real authorization server, on both sides of the host.

use serde_json::{Value, json};
use toolbay_harness::{Api, Peer, Toolbay, column, peer_command, succeed};

#[tokio::test]
async fn a_user_of_the_official_client_signs_in_on_both_sides_of_the_host() {
    let authority = Peer::node("oidc-server.js");
    let guarded = async || {
        Api::new(&authority.url, "")
            .get("/guarded")
            .await
            .expect(200)
    };
    let host = Toolbay::start_with(&[("OIDC_ISSUER", &authority.url), ("OIDC_SCOPES", "tools")]);
    let admin = host.key_for("acme", "admin").await;
    assert_eq!(
        admin
            .add_server("up", guarded().await["resource"].as_str().unwrap())
            .await["status"],
        "needs_credential"
    );
    let begun = admin
        .post("installs/mcp/up/authorize", json!({ "lend": true }))
        .await
        .expect(200);
    let browse = "import('./browser.js').then(async ({ browse }) => console.log((await browse(process.argv[1], { account: 'lender' })).code))";
    let code = succeed(peer_command("node", None).args([
        "--eval",
        browse,
        begun["url"].as_str().unwrap(),
    ]));
    admin
        .post("installs/mcp/up/confirm", json!({ "code": code }))
        .await
        .expect(200);
    admin.activate(&["up_whoami"]).await;

    for (account, upstream_account) in [("user-1", "account-1"), ("user-2", "account-2")] {
        let said = succeed(peer_command("node", Some(&host.with_key(""))).args([
            "signing-client.js",
            account,
            upstream_account,
        ]));
        assert_eq!(
            serde_json::from_str::<Value>(said.lines().next().unwrap()).unwrap(),
            json!([upstream_account, upstream_account])
        );
    }
    assert_eq!(
        column(&admin.records().await, "actor"),
        [["user-1"; 3], ["user-2"; 3]].concat()
    );
    assert_eq!(guarded().await["refreshes"], 2);
}
