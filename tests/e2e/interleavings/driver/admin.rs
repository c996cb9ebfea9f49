//! The org's admin, who makes one change at a time and notes in the history what each has set.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::task::JoinHandle;
use toolbay_harness::{Answer, Api, eventually};

use super::{PATIENCE, wait_a_while_for};
use crate::interleavings::deployment::{Deployment, set_prices};
use crate::interleavings::history::{Change, Listing, Moment, Server, Settings, Version};
use crate::interleavings::scene::{Gate, Scene};
use crate::interleavings::steps::{Price, Source, Tool};

const SERVER: &str = "installs/mcp/server";

pub struct Admin<'a> {
    deployment: &'a Deployment,
    scene: Arc<Scene>,
    api: Api,
    versions: Vec<Version>,
    slow_refreshes: Vec<SlowRefresh>,
}

struct SlowRefresh {
    gate: Gate,
    task: JoinHandle<Answer>,
}

/// A change that the host has answered.
struct Exchange {
    sent: Moment,
    answer: Answer,
}

impl<'a> Admin<'a> {
    /// Leaves the org with a server, and with every tool priced and activated.
    pub async fn set_up(deployment: &'a Deployment, scene: Arc<Scene>, api: Api) -> Self {
        let mut admin = Self {
            deployment,
            scene,
            api,
            versions: Vec::new(),
            slow_refreshes: Vec::new(),
        };
        admin.edit(0).await;
        admin.switch_on(Tool::all_of(Source::Plugin)).await;
        admin
    }

    pub async fn revoke(&self, member: usize, key_id: &str) {
        if self.settings().revoked_members.contains(&member) {
            return;
        }
        let path = format!("keys/{key_id}");
        let exchange = self.send(self.api.delete(&path)).await;
        exchange.answer.expect(204);
        self.note(&exchange, |settings| {
            settings.revoked_members.insert(member);
        });
    }

    pub async fn deactivate(&self, tool: Tool) {
        let body = json!({ "deactivate": [tool.name()] });
        let exchange = self.send(self.api.put("activation", body)).await;
        exchange.answer.expect(200);
        self.note(&exchange, |settings| {
            settings.active_tools.remove(&tool);
        });
    }

    /// A deleted server's tools stay off, or its successor's would be free until they had their prices.
    pub async fn activate(&self, tool: Tool) {
        if self.settings().has_install_of(tool) {
            self.switch_on([tool]).await;
        }
    }

    async fn switch_on(&self, tools: impl IntoIterator<Item = Tool>) {
        let tools: Vec<_> = tools.into_iter().collect();
        let names: Vec<_> = tools.iter().copied().map(Tool::name).collect();
        let body = json!({ "activate": names });
        let exchange = self.send(self.api.put("activation", body)).await;
        exchange.answer.expect(200);
        self.note(&exchange, |settings| settings.active_tools.extend(tools));
    }

    pub async fn edit(&mut self, origin: usize) {
        let is_new = self.settings().server.is_none();
        let version = Version {
            number: self.versions.len() + 1,
            origin,
        };
        self.versions.push(version);
        let body = json!({
            "config": { "url": self.deployment.server_url(&self.scene, version) },
            "secrets": { "secret": format!("{}{}", self.scene.secret_prefix(), version.number) },
        });
        let exchange = self.send(self.api.put(SERVER, body)).await;
        let install = exchange.answer.expect(if is_new { 201 } else { 200 });
        let server = Server {
            url: version,
            secret: version,
            is_listed: is_listed(&install),
        };
        self.note(&exchange, |settings| settings.server = Some(server));
        if is_new {
            self.offer_the_server_s_tools(server).await;
        }
    }

    async fn offer_the_server_s_tools(&self, server: Server) {
        // On a busy machine the PUT stops waiting for the listing.
        if !server.is_listed {
            eventually("the server is listed", async || {
                is_listed(&self.api.get(SERVER).await.expect(200))
            })
            .await;
        }
        set_prices(&self.api, Source::Server).await;
        self.switch_on(Tool::all_of(Source::Server)).await;
    }

    pub async fn delete(&self) {
        if self.settings().server.is_none() {
            return;
        }
        let exchange = self.send(self.api.delete(SERVER)).await;
        exchange.answer.expect(204);
        self.note(&exchange, |settings| {
            settings.server = None;
            settings
                .active_tools
                .retain(|tool| tool.source != Source::Server);
        });
    }

    /// The answer says which URL is back, so the test needs no rule for how far a rollback goes.
    pub async fn roll_back(&self) {
        let Some(current) = self.settings().server else {
            return;
        };
        let path = format!("{SERVER}/rollback");
        let exchange = self.send(self.api.post(&path, json!({}))).await;
        if (400..500).contains(&exchange.answer.status) {
            return;
        }
        let install = exchange.answer.expect(200);
        let is_restored = |version: &&Version| {
            install["config"]["url"] == self.deployment.server_url(&self.scene, **version)
        };
        let server = Server {
            url: *self.versions.iter().find(is_restored).unwrap(),
            secret: current.secret,
            is_listed: is_listed(&install),
        };
        self.note(&exchange, |settings| settings.server = Some(server));
    }

    pub async fn refresh(&self) {
        self.send(self.refresh_request()).await;
    }

    fn refresh_request(&self) -> impl Future<Output = Answer> + use<> {
        let request = self.api.request("POST", &format!("{SERVER}/refresh"));
        Answer::to(request.json(&json!({})))
    }

    pub async fn begin_slow_refresh(&mut self) {
        let gate = Gate::default();
        *self.scene.listing_gate.lock() = Some(gate.clone());
        let task = tokio::spawn(self.refresh_request());
        wait_a_while_for(|| task.is_finished() || self.scene.listing_gate.lock().is_none()).await;
        *self.scene.listing_gate.lock() = None;
        self.slow_refreshes.push(SlowRefresh { gate, task });
    }

    /// Also notes which listing has won.
    pub async fn end_slow_refreshes(&mut self) {
        self.release_listings();
        for refresh in self.slow_refreshes.drain(..) {
            refresh.task.await.unwrap();
        }
        let tool = Tool {
            source: Source::Server,
            price: Price::Free,
        };
        let listed = self.api.tool(&tool.name()).await;
        let description = listed["description"].as_str().map(str::to_owned);
        let mut history = self.scene.history();
        let read = history.now();
        history.listings.push(Listing { read, description });
    }

    fn release_listings(&self) {
        for refresh in &self.slow_refreshes {
            refresh.gate.open();
        }
    }

    /// A server that was left behind might be listed again in the background, for the rest of the run.
    pub async fn leave(self) {
        self.delete().await;
    }

    async fn send(&self, request: impl Future<Output = Answer>) -> Exchange {
        let sent = self.scene.history().now();
        let mut request = std::pin::pin!(request);
        let answer = match tokio::time::timeout(PATIENCE, &mut request).await {
            Ok(answer) => answer,
            Err(_) => {
                // A host may order its listings by making a change wait for a refresh.
                self.release_listings();
                request.await
            }
        };
        Exchange { sent, answer }
    }

    fn note(&self, exchange: &Exchange, change: impl FnOnce(&mut Settings)) {
        let mut settings = self.settings();
        change(&mut settings);
        let mut history = self.scene.history();
        let answered = history.now();
        history.changes.push(Change {
            sent: exchange.sent,
            answered,
            settings,
        });
    }

    fn settings(&self) -> Settings {
        self.scene.history().latest_settings()
    }
}

fn is_listed(install: &Value) -> bool {
    install["status"] == "ok"
}
