//! The org's members, whose calls run beside the steps that follow them.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use toolbay_harness::mcp::McpClient;
use toolbay_harness::upstream::Era;
use toolbay_harness::{Answer, Api, eventually};

use super::wait_a_while_for;
use crate::interleavings::deployment::Deployment;
use crate::interleavings::facilitator::signed;
use crate::interleavings::history::{Attempt, request_id};
use crate::interleavings::scene::{Scene, traceparent};
use crate::interleavings::steps::{Call, MEMBERS, Order, Script, Tool, Transport};

pub struct Callers {
    scene: Arc<Scene>,
    shop_url: String,
    members: Vec<Member>,
    /// What each priced tool asks to be paid.
    challenges: BTreeMap<Tool, Value>,
    /// By the call's number.
    tasks: BTreeMap<usize, JoinHandle<()>>,
}

struct Member {
    key_id: String,
    rest: Api,
    legacy: McpClient,
    modern: McpClient,
}

impl Member {
    async fn join(admin: &Api, number: usize) -> Self {
        let request = json!({ "user": format!("member-{number}"), "role": "member" });
        let key = admin.post("keys", request).await.expect(201);
        let rest = admin.with_key(key["key"].as_str().unwrap());
        Self {
            key_id: key["id"].as_str().unwrap().to_owned(),
            legacy: McpClient::connect(&rest, Era::Legacy, "").await,
            modern: McpClient::connect(&rest, Era::Modern, "").await,
            rest,
        }
    }
}

impl Callers {
    pub async fn join(deployment: &Deployment, scene: Arc<Scene>, admin: &Api) -> Self {
        let mut members = Vec::new();
        for number in 0..MEMBERS {
            members.push(Member::join(admin, number).await);
        }
        let mut challenges = BTreeMap::new();
        for tool in Tool::all().filter(|tool| tool.is_priced()) {
            challenges.insert(tool, admin.challenge(&tool.name()).await);
        }
        Self {
            shop_url: deployment.shop_url(&scene),
            scene,
            members,
            challenges,
            tasks: BTreeMap::new(),
        }
    }

    pub fn key_id(&self, member: usize) -> &str {
        &self.members[member].key_id
    }

    pub fn call(&mut self, call: Call) {
        let member = &self.members[call.order.member];
        let request = match call.transport {
            Transport::Rest => self.rest_request(&member.rest, call),
            Transport::LegacyMcp => self.mcp_request(&member.legacy, call),
            Transport::ModernMcp => self.mcp_request(&member.modern, call),
        };
        let request = request
            .header("x-request-id", request_id(call.number))
            .header("traceparent", traceparent(call.number));
        let mut history = self.scene.history();
        let attempt = Attempt {
            call,
            sent: history.now(),
            reached_facilitator: false,
            verified: None,
            cancelled: None,
            ended: None,
        };
        history.attempts.insert(call.number, attempt);
        let scene = Arc::clone(&self.scene);
        let task = tokio::spawn(async move {
            Answer::to(request).await;
            mark_ended(&scene, call.number);
        });
        self.tasks.insert(call.number, task);
    }

    fn rest_request(&self, api: &Api, call: Call) -> RequestBuilder {
        let mut request = api.request("POST", "call").json(&self.body(call.order));
        if let Some(key) = call.order.idempotency_key {
            request = request.header("idempotency-key", key.to_string());
        }
        if let Some(payment) = self.payment(call) {
            let header = BASE64_STANDARD.encode(payment.to_string());
            request = request.header("payment-signature", header);
        }
        request
    }

    fn mcp_request(&self, client: &McpClient, call: Call) -> RequestBuilder {
        let mut params = self.body(call.order);
        if let Some(key) = call.order.idempotency_key {
            params["_meta"]["toolbay/idempotencyKey"] = key.to_string().into();
        }
        if let Some(payment) = self.payment(call) {
            params["_meta"]["x402/payment"] = payment;
        }
        client.request_with_id(Some(&call.number.to_string()), "tools/call", params)
    }

    fn body(&self, order: Order) -> Value {
        let mut arguments = match order.script {
            Script::Post => json!({ "script": "post" }),
            Script::PostBesideRefusal => json!({ "script": "postBesideRefusal" }),
            Script::WriteThenRefusal => json!({ "script": "writeThenRefusal" }),
            Script::PauseThenCall(child) => {
                json!({ "script": "pauseThenCall", "child": child.name() })
            }
        };
        arguments["order"] = order.number.into();
        arguments["api"] = self.shop_url.as_str().into();
        json!({ "name": order.tool.name(), "arguments": arguments })
    }

    fn payment(&self, call: Call) -> Option<Value> {
        let payment = call.order.payment?;
        let challenge = &self.challenges[&call.order.tool];
        Some(signed(&self.scene, challenge, payment, call.number))
    }

    pub async fn cancel(&mut self, number: usize) {
        let call = {
            let mut history = self.scene.history();
            let now = history.now();
            let attempt = history.attempt(number);
            attempt.cancelled.get_or_insert(now);
            attempt.call
        };
        let is_heard = match call.transport {
            Transport::LegacyMcp => self.send_cancellation(call).await,
            Transport::ModernMcp | Transport::Rest => {
                self.hang_up(number);
                call.transport == Transport::ModernMcp
            }
        };
        if is_heard {
            let has_stopped = || {
                let history = self.scene.history();
                history.requests_of(number).all(|request| !request.is_open)
            };
            wait_a_while_for(has_stopped).await;
        }
    }

    /// A member whose key was revoked cannot cancel either.
    async fn send_cancellation(&self, call: Call) -> bool {
        let params = json!({ "requestId": call.number });
        let client = &self.members[call.order.member].legacy;
        let request = client.request_with_id(None, "notifications/cancelled", params);
        Answer::to(request).await.status == 202
    }

    fn hang_up(&mut self, call: usize) {
        if let Some(task) = self.tasks.remove(&call) {
            task.abort();
            mark_ended(&self.scene, call);
        }
    }

    /// Releases every call, and waits for the answers.
    pub async fn finish(self) {
        let calls: Vec<_> = self.scene.history().attempts.keys().copied().collect();
        for call in calls {
            self.scene.gates(call).release.open();
        }
        eventually("every call is answered", async || {
            self.tasks.values().all(JoinHandle::is_finished)
        })
        .await;
        for task in self.tasks.into_values() {
            task.await.unwrap();
        }
    }
}

fn mark_ended(scene: &Scene, call: usize) {
    let mut history = scene.history();
    let now = history.now();
    history.attempt(call).ended.get_or_insert(now);
}
