//! What happened in one case, in the order that the test and its mocks saw it.
//!
//! Whatever the test causes is stamped before it is sent, and whatever the host causes after it is
//! received. So the true moment at which the host acted always lies between the two stamps.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::steps::{Call, Ending, Script, Source, Tool};

/// A tick of the case's own clock, which only counts events.
pub type Moment = u64;

/// One edit of the server, which wrote a URL and a secret that both bear its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    pub number: usize,
    pub origin: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Server {
    pub url: Version,
    /// A rollback restores an earlier URL, and keeps the secret.
    pub secret: Version,
    /// Whether the host said that it had listed the tools at this URL.
    pub is_listed: bool,
}

impl Server {
    /// A secret goes only to the origin for which it was written.
    pub fn may_send(&self, address: Address) -> bool {
        self.url == address.url
            && address.secret == Some(self.secret.number)
            && self.secret.origin == self.url.origin
    }
}

/// All that the org's admin has set.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub revoked_members: BTreeSet<usize>,
    pub active_tools: BTreeSet<Tool>,
    pub server: Option<Server>,
}

/// The admin waits for each answer, so no two changes overlap.
#[derive(Clone)]
pub struct Change {
    pub sent: Moment,
    pub answered: Moment,
    pub settings: Settings,
}

/// A call that was sent.
#[derive(Clone)]
pub struct Attempt {
    pub call: Call,
    pub sent: Moment,
    pub reached_facilitator: bool,
    /// When the facilitator first gave its verdict on the payment.
    pub verified: Option<Moment>,
    pub cancelled: Option<Moment>,
    /// When the caller got the answer, or hung up.
    pub ended: Option<Moment>,
}

/// Where a request to the server went, and with which version's secret.
#[derive(Debug, Clone, Copy)]
pub struct Address {
    pub url: Version,
    pub secret: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The server's `tools/call`, or the plugin's post.
    Work,
    /// What a parent sends before its nested call.
    Pause,
    /// The request that gets 401 while the work is under way.
    BesideWork,
    /// It gets 401, and shows that the plugin has written its state.
    AfterWrite,
}

/// A request that a call made.
#[derive(Clone)]
pub struct Request {
    pub call: Call,
    pub purpose: Purpose,
    /// The plugin has one version, so its requests have none.
    pub address: Option<Address>,
    pub arrived: Moment,
    pub answered: Option<Moment>,
    /// False once it is answered, or the host has hung up.
    pub is_open: bool,
}

impl Request {
    pub fn is_nested(&self) -> bool {
        self.purpose == Purpose::Work && matches!(self.call.order.script, Script::PauseThenCall(_))
    }

    /// The tool that sent it.
    pub fn tool(&self) -> Tool {
        match self.call.order.script {
            Script::PauseThenCall(child) if self.is_nested() => child,
            _ => self.call.order.tool,
        }
    }

    pub fn is_an_effect(&self) -> bool {
        match self.purpose {
            Purpose::Work => self.call.ending != Ending::Unauthorized,
            Purpose::Pause | Purpose::AfterWrite => true,
            Purpose::BesideWork => false,
        }
    }
}

/// The server's tools as the host showed them, while no change was under way.
#[derive(Clone)]
pub struct Listing {
    pub read: Moment,
    pub description: Option<String>,
}

#[derive(Clone, Default)]
pub struct History {
    clock: Moment,
    pub changes: Vec<Change>,
    /// By the call's number.
    pub attempts: BTreeMap<usize, Attempt>,
    pub requests: Vec<Request>,
    /// Every request to the server, handshakes and listings too.
    pub addresses: Vec<Address>,
    /// Requests that did a tool's work, and named no call of this case.
    pub strays: Vec<String>,
    pub listings: Vec<Listing>,
    /// The payments whose money has moved.
    pub settled: BTreeSet<usize>,
}

impl History {
    pub fn now(&mut self) -> Moment {
        self.clock += 1;
        self.clock
    }

    pub fn attempt(&mut self, call: usize) -> &mut Attempt {
        self.attempts.get_mut(&call).unwrap()
    }

    pub fn latest_settings(&self) -> Settings {
        match self.changes.last() {
            Some(change) => change.settings.clone(),
            None => Settings::default(),
        }
    }

    /// All that the host could have read at some moment from `from` to `until`.
    pub fn settings_between(&self, from: Moment, until: Moment) -> Vec<&Settings> {
        let answered = self
            .changes
            .partition_point(|change| change.answered < from);
        self.changes[answered.saturating_sub(1)..]
            .iter()
            .take_while(|change| change.sent < until)
            .map(|change| &change.settings)
            .collect()
    }

    /// Those of its nested call too.
    pub fn requests_of(&self, call: usize) -> impl Iterator<Item = &Request> {
        self.requests
            .iter()
            .filter(move |request| request.call.number == call)
    }

    pub fn had_an_effect(&self, call: usize) -> bool {
        self.requests_of(call).any(Request::is_an_effect)
    }
}

impl Settings {
    pub fn has_install_of(&self, tool: Tool) -> bool {
        tool.source == Source::Plugin || self.server.is_some()
    }
}

/// A case that is over, with the host's own account of it.
pub struct Outcome {
    pub history: History,
    pub books: Books,
}

pub struct Books {
    pub records: Vec<Value>,
    pub payments: Vec<Value>,
}

impl Books {
    pub fn records_of(&self, call: usize) -> impl Iterator<Item = &Value> {
        let id = request_id(call);
        self.records
            .iter()
            .filter(move |record| record["requestId"] == id)
    }

    /// Without those of the nested calls.
    pub fn own_records_of(&self, call: usize) -> impl Iterator<Item = &Value> {
        self.records_of(call)
            .filter(|record| record["parent"].is_null())
    }

    /// Those of the call that sent the request, which may be a nested one.
    pub fn records_for(&self, request: &Request) -> Vec<&Value> {
        let call = request.call.number;
        if !request.is_nested() {
            return self.own_records_of(call).collect();
        }
        let is_a_child = |record: &&Value| {
            self.own_records_of(call)
                .any(|parent| parent["id"] == record["parent"])
        };
        self.records_of(call).filter(is_a_child).collect()
    }
}

pub fn request_id(call: usize) -> String {
    format!("call-{call}")
}

pub fn description(version: Version) -> String {
    format!("Listed at version {}", version.number)
}
