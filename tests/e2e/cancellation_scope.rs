//! An MCP cancellation reaches only the requests of its sender's own org.

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use toolbay_harness::gate::Gate;
use toolbay_harness::issuer::Issuer;
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Toolbay};

/// How the host learns who calls. Every caller has the same user name, and none has a session.
enum SignIn {
    Gateway,
    Token(Issuer),
}

/// A host on which the orgs `acme` and `other` each have an `up_work`, whose calls wait at the gate.
struct TwoOrgs {
    host: Toolbay,
    sign_in: SignIn,
    gate: Gate,
    _upstream: Upstream,
}

impl TwoOrgs {
    async fn start(sign_in: SignIn) -> Self {
        let host = match &sign_in {
            SignIn::Gateway => Toolbay::start_with(&[("TRUSTED_GATEWAY", "127.0.0.1")]),
            SignIn::Token(issuer) => Toolbay::start_with(&[
                ("OIDC_ISSUER", &issuer.mock.url),
                ("OIDC_AUDIENCE", "toolbay"),
            ]),
        };
        let upstream = Upstream::start(Era::Modern, &[tool("work")]);
        for org in ["acme", "other"] {
            let admin = host.key_for(org, "admin").await;
            admin.add_server("up", &upstream.url).await;
            admin.activate(&["up_work"]).await;
        }
        Self {
            host,
            sign_in,
            gate: upstream.hold_calls(),
            _upstream: upstream,
        }
    }

    fn request(&self, org: &str, message: Value) -> RequestBuilder {
        let request = self.host.with_key("").request("POST", "/v1/mcp");
        let request = match &self.sign_in {
            SignIn::Gateway => request.header("x-user-id", "alex").header("x-org-id", org),
            SignIn::Token(issuer) => {
                request.bearer_auth(issuer.token(json!({ "sub": "alex", "org": org })))
            }
        };
        request
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", "2025-11-25")
            .json(&message)
    }

    fn start_call(&self, org: &str) -> JoinHandle<Answer> {
        let params = json!({ "name": "up_work" });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        tokio::spawn(Answer::to(self.request(org, call)))
    }

    async fn cancel(&self, org: &str) {
        let params = json!({ "requestId": 1 });
        let notice =
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params });
        Answer::to(self.request(org, notice)).await.expect(202);
    }

    async fn assert_another_org_cannot_cancel(&self) {
        let call = self.start_call("acme");
        self.gate.until_reached_by(1).await;

        self.cancel("other").await;
        self.gate.open();

        assert!(has_result(call).await, "another org cancelled the call");
    }
}

/// A cancelled request gets no answer.
async fn has_result(call: JoinHandle<Answer>) -> bool {
    call.await.unwrap().expect(200)["result"]["content"] == json!([])
}

#[tokio::test]
async fn a_gateway_s_user_cannot_cancel_the_request_of_a_namesake_in_another_org() {
    let orgs = TwoOrgs::start(SignIn::Gateway).await;
    orgs.assert_another_org_cannot_cancel().await;
}

#[tokio::test]
async fn a_token_for_one_org_cannot_cancel_its_subject_s_request_in_another() {
    let orgs = TwoOrgs::start(SignIn::Token(Issuer::start())).await;
    orgs.assert_another_org_cannot_cancel().await;
}

#[tokio::test]
async fn a_namesake_s_request_in_another_org_does_not_stop_a_cancellation() {
    let orgs = TwoOrgs::start(SignIn::Gateway).await;
    let ours = orgs.start_call("acme");
    let theirs = orgs.start_call("other");
    orgs.gate.until_reached_by(2).await;

    orgs.cancel("acme").await;
    orgs.gate.open();

    assert!(!has_result(ours).await, "the cancellation was ignored");
    assert!(has_result(theirs).await, "another org cancelled the call");
}
