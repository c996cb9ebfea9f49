//! The story of docs/guides/governing.md.

use serde_json::json;
use toolbay_harness::story::{CARD, Story};
use toolbay_harness::{Author, Toolbay, column, succeed};

use crate::packages::last_record;

#[tokio::test(flavor = "multi_thread")]
async fn the_story_runs_from_one_file() {
    let host = Toolbay::start();
    let story = Story::begin(&host);
    let Story {
        erp,
        clerk,
        helpdesk,
        controller,
    } = &story;
    let explained = succeed(&mut host.cli(&[
        "rules",
        "explain",
        "erp_refund",
        r#"{"amount": 900}"#,
        "--group",
        "finance",
    ]));
    assert_eq!(
        explained,
        "approve\n  approve by big-refunds: Refunds over 500 need a manager\n  allow by finance\n"
    );

    assert_eq!(helpdesk.tool_names().await, ["erp_order"]);
    helpdesk
        .call("erp_refund", json!({ "amount": 1 }))
        .await
        .refused(403, "denied_by_rule");
    let order = helpdesk.call("erp_order", json!({ "id": 7 })).await;
    assert_eq!(order.result()["structuredContent"]["card"], "[card]");
    assert!(!order.text.contains(CARD));

    clerk
        .call("erp_refund", json!({ "amount": 500 }))
        .await
        .result();
    let large = json!({ "amount": 900 });
    let id = story.hold(large.clone()).await;
    assert_eq!(erp.runs(), 2);
    assert!(succeed(&mut controller.cli(&["approvals", "list"])).contains(&id));
    assert!(
        succeed(&mut controller.cli(&["approvals", "show", &id])).contains(r#"{"amount":900}"#)
    );
    succeed(&mut controller.cli(&["approvals", "approve", &id, "--note", "The parcel was lost"]));
    story.hold(json!({ "amount": 901 })).await;
    clerk.call("erp_refund", large.clone()).await.result();

    let record = last_record(&host, "tools.call").await;
    assert_eq!(
        record["details"],
        json!({ "rule": "big-refunds", "recorded": true, "approval": id, "approvedBy": "controller" })
    );
    let shown = succeed(&mut host.cli(&["audit", "show", record["id"].as_str().unwrap()]));
    assert!(
        shown.contains(r#"Arguments  {"amount":900}"#) && shown.contains("[card]"),
        "{shown}"
    );
    assert_eq!(
        last_record(&host, "recording.read").await["resource"],
        record["id"]
    );
    assert_ne!(story.hold(large).await, id);
    assert_eq!(erp.runs(), 3);

    assert!(
        succeed(&mut host.cli(&["offboard", "clerk", "--dry-run"])).starts_with(
            "Would remove 1 keys, 0 grants, 0 credentials, 0 sign-ins and 2 approvals"
        )
    );
    clerk.get("me").await.expect(200);
    succeed(&mut host.cli(&["offboard", "clerk"]));
    clerk.get("me").await.refused(401, "unauthenticated");
    assert_eq!(
        column(
            &controller.get("approvals").await.expect(200)["approvals"],
            "state"
        ),
        ["used"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_export_has_it_all_and_changes_nothing() {
    let host = Toolbay::start();
    let _story = Story::begin(&host);
    let author = Author::new();
    author.write("org.yaml", &succeed(&mut host.cli(&["export"])));
    let exported = host.get("export").await.expect(200);
    assert_eq!(
        host.post("apply?prune=true", exported).await.expect(200)["changes"],
        json!([])
    );

    let other = host.key_for("other", "admin").await;
    succeed(other.cli(&["apply", "--file"]).arg(author.path("org.yaml")));
    for section in ["rules", "guards", "recording"] {
        assert_eq!(
            other.get(section).await.expect(200),
            host.get(section).await.expect(200)
        );
    }
    let emptied = json!({ "toolbay": 1, "rules": { "rules": [] }, "guards": {} });
    let plan = other.post("apply?prune=true", emptied).await.expect(200);
    assert_eq!(
        column(&plan["changes"], "summary"),
        ["~ rules", "- guard cards"]
    );
}
