//! The host's imports, in memory. Each thread has its own, so tests run side by side.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::bindings::toolbay::provider::events::Event;
use crate::bindings::toolbay::provider::http::Request;
use crate::bindings::toolbay::provider::state::{Condition, Entry};
use crate::{Failure, Result};

/// Those of a host with its default settings.
pub(crate) mod limits {
    pub const STATE_KEY_BYTES: usize = 256;
    pub const STATE_VALUE_BYTES: usize = 64 * 1024;
    pub const STATE_KEYS: usize = 1024;
    pub const OPEN_OPERATIONS: usize = 128;
    pub const NESTED_CALLS: usize = 32;
    /// Of a result, and of one reply from an upstream.
    pub const RESULT_BYTES: usize = 16 << 20;
    pub const CALL_TIME: std::time::Duration = std::time::Duration::from_secs(30);
}

type Upstream = Box<dyn FnMut(&Request) -> Vec<Event>>;
type Person = Box<dyn FnMut(&Value) -> Value>;
type FakeTool = Box<dyn FnMut(Value) -> Result<Value>>;

#[derive(Default)]
pub(crate) struct World {
    pub config: Map<String, Value>,
    pub context: Map<String, Value>,
    pub upstream: Option<Upstream>,
    pub tools: BTreeMap<String, FakeTool>,
    pub person: Option<Person>,
    pub requests: Vec<Request>,
    pub logs: Vec<String>,
    pub progress: Vec<Progress>,
    pub now: Duration,
    /// Of the latest call.
    pub nested_calls: usize,
    state: BTreeMap<String, StoredEntry>,
    events: VecDeque<(u32, Event)>,
    /// The one that is due first comes last.
    timers: Vec<Timer>,
    counter: u32,
}

pub(crate) struct Progress {
    pub progress: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

struct StoredEntry {
    entry: Entry,
    expires_at: Option<Duration>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Timer {
    due: Duration,
    operation: u32,
}

thread_local! {
    static WORLD: RefCell<World> = RefCell::default();
}

pub(crate) fn with<T>(action: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(action)
}

impl World {
    fn next_number(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    fn enqueue(&mut self, events: Vec<Event>) -> u32 {
        let operation = self.next_number();
        self.events
            .extend(events.into_iter().map(|event| (operation, event)));
        operation
    }

    fn check_can_open(&self) -> Result<()> {
        let has_ended =
            |(_, event): &&(u32, Event)| matches!(event, Event::Done(_) | Event::Failed(_));
        if self.events.iter().filter(has_ended).count() + self.timers.len()
            >= limits::OPEN_OPERATIONS
        {
            let message = format!(
                "{} requests, timers and calls are open, which is the limit: wait for one",
                limits::OPEN_OPERATIONS
            );
            return Err(Failure::new("too_many_operations", message));
        }
        Ok(())
    }

    fn check_has_room(&self, key: &str, value: &[u8]) -> Result<()> {
        check_key(key)?;
        if value.len() > limits::STATE_VALUE_BYTES {
            let message = format!(
                "a state value is limited to {} bytes",
                limits::STATE_VALUE_BYTES
            );
            return Err(Failure::new("state_limit", message));
        }
        let is_another = |other: &&String| *other != key && self.live_entry(other).is_some();
        if self.state.keys().filter(is_another).count() >= limits::STATE_KEYS {
            let message = format!(
                "state is limited to {} keys: delete one, or let them expire",
                limits::STATE_KEYS
            );
            return Err(Failure::new("state_limit", message));
        }
        Ok(())
    }

    fn live_entry(&self, key: &str) -> Option<&Entry> {
        let stored = self.state.get(key)?;
        match stored.expires_at {
            Some(expires_at) if expires_at <= self.now => None,
            _ => Some(&stored.entry),
        }
    }
}

fn check_key(key: &str) -> Result<()> {
    if key.len() > limits::STATE_KEY_BYTES || key.contains('\0') {
        let message = format!(
            "a state key is limited to {} bytes, with no NUL",
            limits::STATE_KEY_BYTES
        );
        return Err(Failure::new("state_limit", message));
    }
    Ok(())
}

pub(crate) fn config() -> String {
    with(|world| json!(world.config).to_string())
}

pub(crate) fn context() -> String {
    with(|world| json!(world.context).to_string())
}

pub(crate) fn start_request(request: &Request) -> Result<u32> {
    with(|world| {
        world.check_can_open()?;
        world.requests.push(request.clone());
        let events = match &mut world.upstream {
            Some(upstream) => upstream(request),
            None => vec![Event::Failed(Failure::new(
                "egress_denied",
                "the fake host has no `on_request`",
            ))],
        };
        Ok(world.enqueue(events))
    })
}

pub(crate) fn start_call(name: &str, arguments: &str) -> Result<u32> {
    with(|world| {
        world.check_can_open()?;
        world.nested_calls += 1;
        if world.nested_calls > limits::NESTED_CALLS {
            let message = format!("a call is limited to {} nested calls", limits::NESTED_CALLS);
            return Err(Failure::new("nesting_limit", message));
        }
        let Some(tool) = world.tools.get_mut(name) else {
            return Err(Failure::new(
                "not_granted",
                format!("the fake host has no `on_tool` for `{name}`"),
            ));
        };
        let event = match tool(serde_json::from_str(arguments)?) {
            Ok(result) => Event::Done(Some(
                json!({ "result": result, "isError": false }).to_string(),
            )),
            Err(failure) => Event::Failed(failure),
        };
        Ok(world.enqueue(vec![event]))
    })
}

pub(crate) fn granted() -> Result<String> {
    let describe = |name: &String| json!({ "name": name, "description": "", "inputSchema": { "type": "object" } });
    let granted: Value = with(|world| world.tools.keys().map(describe).collect());
    Ok(granted.to_string())
}

pub(crate) fn start_timer(milliseconds: u64) -> Result<u32> {
    with(|world| {
        world.check_can_open()?;
        let operation = world.next_number();
        let due = world.now + Duration::from_millis(milliseconds);
        world.timers.push(Timer { due, operation });
        world.timers.sort_by(|left, right| right.cmp(left));
        Ok(operation)
    })
}

/// Time passes only when nothing else is left to deliver.
pub(crate) fn wait() -> Option<(u32, Event)> {
    with(|world| {
        if let Some(next) = world.events.pop_front() {
            return Some(next);
        }
        let timer = world.timers.pop()?;
        world.now = world.now.max(timer.due);
        Some((timer.operation, Event::Done(None)))
    })
}

pub(crate) fn cancel(operation: u32) {
    with(|world| {
        world.events.retain(|(owner, _)| *owner != operation);
        world.timers.retain(|timer| timer.operation != operation);
    });
}

pub(crate) fn get(key: &str) -> Result<Option<Entry>> {
    check_key(key)?;
    Ok(with(|world| world.live_entry(key).cloned()))
}

pub(crate) fn put(
    key: &str,
    value: &[u8],
    ttl: Option<u64>,
    only_if: Condition,
) -> Result<Option<u64>> {
    with(|world| world.check_has_room(key, value))?;
    Ok(with(|world| {
        let current = world.live_entry(key).map(|entry| entry.version);
        let holds = match only_if {
            Condition::Always => true,
            Condition::Absent => current.is_none(),
            Condition::Version(version) => current == Some(version),
        };
        if !holds {
            return None;
        }
        let version = u64::from(world.next_number());
        let stored = StoredEntry {
            entry: Entry {
                value: value.to_vec(),
                version,
            },
            expires_at: ttl.map(|ttl| world.now + Duration::from_millis(ttl)),
        };
        world.state.insert(key.to_owned(), stored);
        Some(version)
    }))
}

pub(crate) fn delete(key: &str, only_version: Option<u64>) -> Result<bool> {
    check_key(key)?;
    Ok(with(|world| {
        let holds = world
            .live_entry(key)
            .is_some_and(|entry| only_version.is_none_or(|only| only == entry.version));
        if holds {
            world.state.remove(key);
        }
        holds
    }))
}

pub(crate) fn report(progress: f64, total: Option<f64>, message: Option<&str>) {
    let report = Progress {
        progress,
        total,
        message: message.map(str::to_owned),
    };
    with(|world| world.progress.push(report));
}

pub(crate) fn write(level: &str, message: &str) {
    with(|world| world.logs.push(format!("{level}: {message}")));
}

pub(crate) fn random_u64() -> u64 {
    u64::from(with(World::next_number)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

pub(crate) fn since_epoch() -> Duration {
    with(|world| world.now)
}

pub(crate) fn ask(requests: &str, or_reply: bool) -> Result<u32> {
    let requests: Map<String, Value> = serde_json::from_str(requests)?;
    let Some(mut person) = with(|world| world.person.take()) else {
        return match or_reply {
            true => Ok(with(|world| world.enqueue(vec![Event::Done(None)]))),
            false => Err(Failure::new(
                "cannot_ask",
                "this caller's client takes no questions",
            )),
        };
    };
    let answers: Value = requests
        .iter()
        .map(|(key, request)| (key.as_str(), person(&request["params"])))
        .collect();
    with(|world| {
        world.person = Some(person);
        Ok(world.enqueue(vec![Event::Done(Some(answers.to_string()))]))
    })
}
