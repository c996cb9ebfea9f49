//! What an operator sees of every org, and what nobody else does.

use serde_json::{Value, json};
use toolbay_harness::{Api, Toolbay, column, fail, succeed};

use crate::org_with_probe;

const READS: [&str; 8] = [
    "audit?",
    "audit/a-request?",
    "usage?groupBy=tool&",
    "installs?",
    "installs/health?",
    "installs/probe/p?",
    "installs/probe/p/versions?",
    "installs/probe/p/logs?",
];

/// The host, and the admin of `acme`, who has made three calls, of which one failed.
async fn host_with_tenant() -> (Toolbay, Api) {
    let host = Toolbay::start_with(&[("FEE_CENTS", "2")]);
    host.mount_probe().await;
    let acme = org_with_probe(
        &host,
        "acme",
        json!({ "secrets": { "token": "a-secret-of-acme" } }),
    )
    .await;
    for _ in 0..2 {
        acme.call("p_echo", json!({})).await.result();
    }
    let failing = acme
        .request("POST", "call")
        .header("x-request-id", "a-request");
    failing
        .json(&json!({ "name": "p_trap" }))
        .send()
        .await
        .unwrap();
    (host, acme)
}

#[tokio::test]
async fn every_org_is_listed_with_its_use_and_its_spend() {
    let (host, _) = host_with_tenant().await;
    host.key_for("007", "member").await;
    let orgs = host.get("orgs").await.expect(200)["orgs"].take();
    assert_eq!(column(&orgs, "org"), ["007", "acme", "default"]);
    let figures = ["calls", "cents", "installs", "keys"].map(|figure| orgs[1][figure].clone());
    assert_eq!(json!(figures), json!([3, 6, 1, 1]));

    let csv = succeed(&mut host.cli(&["orgs", "--csv", "--since", "yesterday"]));
    let lines: Vec<_> = csv.lines().collect();
    assert!(
        lines[1].starts_with("\"'007\",0,0,") && lines[2].starts_with("\"acme\",3,6,0,1,"),
        "{csv}"
    );
    let long_ago = succeed(&mut host.cli(&["orgs", "--csv", "--until", "2020-01-31"]));
    assert!(long_ago.contains("\"acme\",0,0,"), "{long_ago}");
}

#[tokio::test]
async fn an_operator_reads_what_the_org_s_admin_does_and_the_org_sees_each_read() {
    let (host, acme) = host_with_tenant().await;
    for read in READS {
        let own = acme.get(read).await;
        let seen = host.get(&format!("{read}org=acme")).await;
        assert!(!seen.text.contains("a-secret-of-acme"));
        if read != "audit?" {
            assert_eq!(seen.expect(200), own.expect(200), "{read}");
        }
    }
    host.get("installs?org=acme").await.expect(200);

    let views = acme.get("audit?action=org.view").await.expect(200)["records"].take();
    let mut resources = column(&views, "resource");
    resources.reverse();
    assert_eq!(resources, READS.map(|read| read.split('?').next().unwrap()));
    assert_eq!(column(&views, "auth"), ["key:admin"; READS.len()]);
    assert_eq!(views[READS.len() - 4]["count"], 2);
}

#[tokio::test]
async fn an_admin_gets_none_of_it() {
    let (host, acme) = host_with_tenant().await;
    let of_one_project = host
        .mint(json!({ "user": "u", "role": "superadmin", "project": "p" }))
        .await;
    for outsider in [
        host.key_for("default", "admin").await,
        host.key_for("other", "admin").await,
        of_one_project,
    ] {
        for read in READS {
            outsider
                .get(&format!("{read}org=acme"))
                .await
                .refused(403, "forbidden");
        }
        for read in ["orgs", "orgs?format=csv", "sources/probe/installs"] {
            outsider.get(read).await.refused(403, "forbidden");
        }
        outsider
            .get("audit/a-request")
            .await
            .refused(404, "not_found");
    }
    assert_eq!(
        acme.get("audit?action=org.view").await.expect(200)["records"],
        json!([])
    );
}

#[tokio::test]
async fn an_operator_cannot_call_change_or_export_as_another_org() {
    let (host, _) = host_with_tenant().await;
    host.post("call?org=acme", json!({ "name": "p_echo" }))
        .await
        .expect(400);
    host.delete("installs/probe/p?org=acme").await.expect(400);
    host.get("export?org=acme").await.expect(400);
}

#[tokio::test]
async fn a_key_in_another_org_s_config_is_hidden_from_the_operator() {
    let (host, acme) = host_with_tenant().await;
    let key = format!("ghp_{}", "a1B2".repeat(9));
    acme.patch("installs/probe/p", json!({ "config": { "note": key } }))
        .await
        .expect(200);
    assert_eq!(
        acme.get("installs/probe/p").await.expect(200)["config"]["note"],
        key
    );
    assert_eq!(
        host.get("installs/probe/p?org=acme").await.expect(200)["config"],
        Value::Null
    );
}

#[tokio::test]
async fn a_source_that_is_in_use_says_whose_installs_it_has() {
    let (host, _) = host_with_tenant().await;
    host.delete("sources/probe")
        .await
        .refused_with(409, "conflict", "`p` of org `acme`");
    let listed = succeed(&mut host.cli(&["sources", "installs", "probe"]));
    assert!(
        listed.lines().nth(1).unwrap().starts_with("acme  p "),
        "{listed}"
    );
    assert!(fail(&mut host.cli(&["sources", "installs", "none"])).contains("no source"));
}

#[tokio::test]
async fn the_command_line_names_another_org() {
    let (host, _) = host_with_tenant().await;
    for (command, shown) in [
        ("audit", "p_trap"),
        ("audit show a-request", "probe/p, version 1"),
        ("usage", "p_echo"),
        ("installs list", "probe"),
        ("installs health", "1/3"),
        ("installs show probe/p", "token"),
        ("installs logs probe/p", "gave up"),
    ] {
        let arguments: Vec<_> = command.split(' ').chain(["--org", "acme"]).collect();
        let printed = succeed(&mut host.cli(&arguments));
        assert!(printed.contains(shown), "{command}: {printed}");
    }
}

#[tokio::test]
async fn a_team_s_source_has_its_own_metrics_and_an_install_where_asked() {
    let host = Toolbay::start_with(&[("METRICS_INSTALLS", "acme/*/*")]);
    host.mount_probe().await;
    for org in ["acme", "other"] {
        org_with_probe(&host, org, json!({}))
            .await
            .call("p_echo", json!({}))
            .await
            .result();
    }
    assert_eq!(
        host.metric(r#"calls_total{source="probe",outcome="ok"}"#)
            .await,
        2
    );
    assert_eq!(
        host.metric(r#"install_calls_total{org="acme",source="probe",install="p",outcome="ok"}"#)
            .await,
        1
    );
    assert!(!host.get("/metrics").await.text.contains(r#"org="other""#));
}

#[tokio::test]
async fn a_backup_into_a_folder_whose_parent_is_missing_names_that_folder() {
    let host = Toolbay::start();
    let parent = host.data_folder().with_file_name("missing");
    let refusal = fail(host.command("backup").arg(parent.join("monday")));
    assert!(!refusal.contains("the store failed"), "{refusal}");
    assert!(
        refusal.contains(parent.to_str().unwrap()) && refusal.contains("No such file"),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_mistyped_org_or_maker_is_refused_and_not_shown_as_empty() {
    let host = Toolbay::start();
    host.key_for("acme", "member").await;
    host.get("usage?org=acme").await.expect(200);
    for _ in 0..2 {
        host.get("usage?org=acmee")
            .await
            .refused_with(404, "not_found", "`acmee`");
    }
    for maker in ["admin-1", "key:admin"] {
        host.get(&format!("keys?madeBy={maker}"))
            .await
            .refused_with(400, "invalid_request", "key:admin-1");
    }
}
