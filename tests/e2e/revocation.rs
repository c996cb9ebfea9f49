//! A revocation, an expiry or a deactivation holds for calls that are nested, or that have waited.

use serde_json::{Value, json};
use toolbay_harness::gate::Gate;
use toolbay_harness::issuer::Issuer;
use toolbay_harness::member::{Member, unix_seconds};
use toolbay_harness::mock::Mock;
use toolbay_harness::slot::{TakenSlot, WaitingCall, host_with_one_slot};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Api, Toolbay};

/// Calls `up_work` once before a pause and three times after it. Gives how each of the three ended.
const LOOPING_PLUGIN: &str = r#"
export default { tools: { run: { description: "Loops", run: async (args: any, ctx: any) => {
  await ctx.tools.call("up_work");
  await fetch(args.pause);
  const endings = [];
  for (let round = 0; round < 3; round++) {
    endings.push(await ctx.tools.call("up_work").then(() => "ran", (error: any) => error.code));
  }
  return endings;
} } } }"#;

/// The upstream of `up_work`, which is activated and has a secret of the org's.
async fn add_upstream(admin: &Api) -> Upstream {
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    let server = json!({ "name": "up", "url": upstream.url, "secret": "secret-of-the-org" });
    admin.post("mcp/servers", server).await.expect(201);
    admin.activate(&["up_work"]).await;
    upstream
}

async fn deactivate_work(admin: &Api) {
    let change = json!({ "deactivate": ["up_work"] });
    admin.put("activation", change).await.expect(200);
}

struct Loop {
    upstream: Upstream,
    gate: Gate,
    pause: Mock,
}

impl Loop {
    async fn install(admin: &Api) -> Self {
        let upstream = add_upstream(admin).await;
        let gate = Gate::default();
        let pause = gate.server();
        let settings = json!({ "name": "loop", "allow": [pause.url], "tools": ["up_work"] });
        admin.build_and_activate(LOOPING_PLUGIN, settings).await;
        admin.call("up_work", json!({})).await.expect(200);
        Self {
            upstream,
            gate,
            pause,
        }
    }

    /// Makes the change during the plugin's pause, and checks that nothing runs after it.
    async fn endings_after(&self, caller: &Api, change: impl Future<Output = ()>) -> Value {
        let call = caller.call("loop_run", json!({ "pause": self.pause.url }));
        let meanwhile = async {
            self.gate.until_reached_by(1).await;
            change.await;
            let runs = self.upstream.runs();
            self.gate.open();
            runs
        };
        let (answer, runs_before) = tokio::join!(call, meanwhile);
        assert_eq!(self.upstream.runs(), runs_before, "{}", answer.text);
        answer.result()
    }
}

#[tokio::test]
async fn a_revoked_key_makes_no_more_nested_calls() {
    let host = Toolbay::start();
    let plugin = Loop::install(&host).await;
    let member = Member::of(&host).await;

    let endings = plugin.endings_after(&member, member.revoke()).await;

    assert_eq!(endings, json!(vec!["unauthenticated"; 3]));
}

#[tokio::test]
async fn a_revoked_member_s_nested_calls_do_not_fall_back_on_the_org_s_secret() {
    let host = Toolbay::start();
    let plugin = Loop::install(&host).await;
    let member = Member::of(&host).await;
    let credential = json!({ "secret": "secret-of-the-member" });
    let stored = member.put("installs/mcp/up/credential", credential).await;
    stored.expect(200);

    plugin.endings_after(&member, member.revoke()).await;

    let last_call = plugin.upstream.received("tools/call").pop().unwrap();
    assert_eq!(
        last_call.header("authorization"),
        "Bearer secret-of-the-member"
    );
}

#[tokio::test]
async fn an_expired_key_makes_no_more_nested_calls() {
    let host = Toolbay::start();
    let plugin = Loop::install(&host).await;
    let member = Member::soon_to_expire(&host).await;

    let endings = plugin.endings_after(&member, member.until_expired()).await;

    assert_eq!(endings, json!(vec!["unauthenticated"; 3]));
}

#[tokio::test]
async fn an_expired_token_makes_no_more_nested_calls() {
    let issuer = Issuer::start();
    let host = Toolbay::start_with(&[
        ("OIDC_ISSUER", &issuer.mock.url),
        ("OIDC_AUDIENCE", "toolbay"),
    ]);
    let plugin = Loop::install(&host).await;
    let token = issuer.token(json!({ "org": "default", "exp": unix_seconds() + 8 }));
    let caller = host.with_key(&token);

    let endings = plugin.endings_after(&caller, caller.until_expired()).await;

    assert_eq!(endings, json!(vec!["unauthenticated"; 3]));
}

#[tokio::test]
async fn a_running_tool_that_is_withdrawn_makes_no_more_nested_calls() {
    let ungranted = json!({ "name": "loop", "source": LOOPING_PLUGIN, "tools": [] });
    let withdrawals = [
        ("PUT", "activation", json!({ "deactivate": ["loop_run"] })),
        ("POST", "plugins/build", ungranted),
        ("DELETE", "installs/plugin/loop", json!({})),
    ];
    for (method, path, body) in withdrawals {
        let host = Toolbay::start();
        let plugin = Loop::install(&host).await;
        let withdraw = async {
            let answer = Answer::to(host.request(method, path).json(&body)).await;
            assert!(answer.status < 300, "{}", answer.text);
        };

        let endings = plugin.endings_after(&host, withdraw).await;

        assert_eq!(endings, json!(vec!["not_granted"; 3]), "{path}");
    }
}

#[tokio::test]
async fn an_edit_that_keeps_the_grant_leaves_a_running_tool_its_nested_calls() {
    let host = Toolbay::start();
    let plugin = Loop::install(&host).await;
    let call = host.call("loop_run", json!({ "pause": plugin.pause.url }));
    let edit = async {
        plugin.gate.until_reached_by(1).await;
        let settings = json!({ "name": "loop", "tools": ["up_work"] });
        host.build_and_activate(LOOPING_PLUGIN, settings).await;
        plugin.gate.open();
    };

    let (answer, ()) = tokio::join!(call, edit);

    assert_eq!(answer.result(), json!(vec!["ran"; 3]));
}

#[tokio::test]
async fn a_deactivated_tool_gets_no_more_nested_calls() {
    let host = Toolbay::start();
    let plugin = Loop::install(&host).await;

    let endings = plugin.endings_after(&host, deactivate_work(&host)).await;

    assert_eq!(endings, json!(vec!["not_activated"; 3]));
}

#[tokio::test]
async fn a_waiting_call_does_not_run_once_its_key_is_revoked() {
    let host = host_with_one_slot();
    let upstream = add_upstream(&host).await;
    let slot = TakenSlot::take(&host).await;
    let member = Member::of(&host).await;
    let call = WaitingCall::start(slot, &member, "up_work").await;

    member.revoke().await;

    call.finish().await.refused(401, "unauthenticated");
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_waiting_call_does_not_run_once_its_key_has_expired() {
    let host = host_with_one_slot();
    let upstream = add_upstream(&host).await;
    let slot = TakenSlot::take(&host).await;
    let member = Member::soon_to_expire(&host).await;
    let call = WaitingCall::start(slot, &member, "up_work").await;

    member.until_expired().await;

    call.finish().await.refused(401, "unauthenticated");
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_waiting_call_does_not_run_once_its_tool_is_deactivated() {
    let host = host_with_one_slot();
    let upstream = add_upstream(&host).await;
    let slot = TakenSlot::take(&host).await;
    let call = WaitingCall::start(slot, &host, "up_work").await;

    deactivate_work(&host).await;

    call.finish().await.refused(403, "not_activated");
    assert_eq!(upstream.runs(), 0);
}

#[tokio::test]
async fn a_waiting_call_still_runs_when_another_key_is_revoked() {
    let host = host_with_one_slot();
    let upstream = add_upstream(&host).await;
    let slot = TakenSlot::take(&host).await;
    let member = Member::of(&host).await;
    let colleague = Member::of(&host).await;
    let call = WaitingCall::start(slot, &member, "up_work").await;

    colleague.revoke().await;

    call.finish().await.expect(200);
    assert_eq!(upstream.runs(), 1);
}

#[tokio::test]
async fn a_nested_call_that_waited_does_not_run_once_its_key_is_revoked() {
    // An org may fill an eighth of this with nested calls, so the second one has to wait.
    let host = Toolbay::start_with(&[("MAX_CALLS", "8"), ("MAX_CALLS_PER_ORG", "4")]);
    let upstream = add_upstream(&host).await;
    let gate = upstream.hold_calls();
    host.mount_probe().await;
    host.install_probe("p", json!({ "tools": ["up_work"] }))
        .await;
    let member = Member::of(&host).await;

    let calls = json!({ "calls": [["up_work", {}], ["up_work", {}]] });
    let meanwhile = async {
        gate.until_reached_by(1).await;
        member.revoke().await;
        gate.open();
    };
    let (answer, ()) = tokio::join!(member.call("p_nested", calls), meanwhile);

    assert_eq!(upstream.runs(), 1);
    let endings = answer.result();
    assert!(
        endings
            .as_array()
            .unwrap()
            .contains(&json!("unauthenticated")),
        "{endings}"
    );
}
