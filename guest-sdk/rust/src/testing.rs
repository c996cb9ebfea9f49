//! A host for native unit tests: no WebAssembly, no network, and a clock that never makes you wait.

use std::time::Duration;

use serde_json::{Value, json};

use crate::bindings::exports::toolbay::provider::source::Guest;
use crate::bindings::toolbay::provider::events::{Event, Head};
use crate::host::fake::{self, limits};
use crate::http::Request;
use crate::{Call, Exported, Failure, Provider, Reply, Result};

/// This thread's host. Making one forgets the last.
///
/// It has a host's default limits on state, open operations, nested calls, time and the size of
/// replies and results. `toolbay plugin test` also checks schemas, grants and memory.
pub struct FakeHost(());

impl Default for FakeHost {
    fn default() -> Self {
        Self::new()
    }
}

impl FakeHost {
    /// `person` gets each question's `params`, and gives MCP's result, such as `{"action": "decline"}`.
    #[must_use]
    pub fn on_question(self, person: impl FnMut(&Value) -> Value + 'static) -> Self {
        crate::host::with(|world| world.person = Some(Box::new(person)));
        self
    }

    pub fn new() -> Self {
        fake::with(|world| *world = fake::World::default());
        Self(())
    }

    #[must_use]
    pub fn config(self, config: Value) -> Self {
        fake::with(|world| world.config = config.as_object().cloned().unwrap_or_default());
        self
    }

    /// Gives the install a secret, whose placeholder is `<name>` with the brackets.
    #[must_use]
    pub fn secret(self, name: &str) -> Self {
        fake::with(|world| {
            let secrets = world.context.entry("secrets").or_insert(json!({}));
            secrets[name] = json!(format!("<{name}>"));
        });
        self
    }

    /// Sets a key of the context, such as `wantsProgress`.
    #[must_use]
    pub fn context(self, key: &str, value: Value) -> Self {
        fake::with(|world| world.context.insert(key.to_owned(), value));
        self
    }

    #[must_use]
    pub fn on_request(self, mut answer: impl FnMut(&Request) -> FakeResponse + 'static) -> Self {
        let upstream = move |request: &_| {
            let request = Request::from_wire(Clone::clone(request));
            answer(&request).into_events(request.url())
        };
        fake::with(|world| world.upstream = Some(Box::new(upstream)));
        self
    }

    #[must_use]
    pub fn on_tool(self, name: &str, answer: impl FnMut(Value) -> Result<Value> + 'static) -> Self {
        fake::with(|world| world.tools.insert(name.to_owned(), Box::new(answer)));
        self
    }

    /// What the provider's `describe` gives for the config.
    pub fn describe<P: Provider>(&self) -> Result<Value> {
        let description = Exported::<P>::describe(Some(fake::config()))?;
        Ok(serde_json::from_str(&description)?)
    }

    /// The listing as the host would get it: `{"tools": [{"definition", ...}], "withheld": [...]}`.
    pub fn list<P: Provider>(&self) -> Result<Value> {
        let listing = Exported::<P>::list_tools(fake::config())?;
        Ok(serde_json::from_str(&listing)?)
    }

    /// Lists, then calls the tool with its binding.
    pub fn call<P: Provider>(&self, tool: &str, arguments: &Value) -> Result<Reply> {
        let listing = self.list::<P>()?;
        let listed = listing["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|row| row["definition"]["name"] == tool);
        let listed = listed
            .ok_or_else(|| Failure::new("unknown_tool", format!("`{tool}` is not listed")))?;
        self.call_bound::<P>(tool, &listed["binding"], arguments)
    }

    /// Calls the tool without listing first.
    pub fn call_bound<P: Provider>(
        &self,
        tool: &str,
        binding: &Value,
        arguments: &Value,
    ) -> Result<Reply> {
        let started = fake::with(|world| {
            world.nested_calls = 0;
            world.now
        });
        let call = Call::new(tool.to_owned(), binding.to_string(), arguments.to_string());
        let reply = P::call(call);
        if fake::since_epoch() - started > limits::CALL_TIME {
            let message = format!(
                "it would be stopped at the time limit of {} ms",
                limits::CALL_TIME.as_millis()
            );
            return Err(Failure::new("timeout", message));
        }
        let reply = reply?;
        if reply.text().len() > limits::RESULT_BYTES {
            return Err(too_large("result_too_large", "the result"));
        }
        Ok(reply)
    }

    pub fn advance(&self, by: Duration) {
        fake::with(|world| world.now += by);
    }

    pub fn requests(&self) -> Vec<Request> {
        fake::with(|world| {
            world
                .requests
                .iter()
                .cloned()
                .map(Request::from_wire)
                .collect()
        })
    }

    /// Each as `level: message`.
    pub fn logs(&self) -> Vec<String> {
        fake::with(|world| world.logs.clone())
    }

    /// Each as progress, total and message.
    pub fn progress(&self) -> Vec<(f64, Option<f64>, Option<String>)> {
        fake::with(|world| {
            world
                .progress
                .iter()
                .map(|report| (report.progress, report.total, report.message.clone()))
                .collect()
        })
    }
}

#[derive(Debug, Default)]
pub struct FakeResponse {
    status: Option<u16>,
    headers: Vec<(String, String)>,
    chunks: Vec<Vec<u8>>,
    failure: Option<Failure>,
}

impl FakeResponse {
    pub fn status(status: u16) -> Self {
        Self {
            status: Some(status),
            ..Self::default()
        }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::status(status)
            .header("content-type", "application/json")
            .chunk(body.to_string())
    }

    /// A request that gets no reply at all.
    pub fn failure(failure: Failure) -> Self {
        Self::default().then_fail(failure)
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers
            .push((name.to_ascii_lowercase(), value.to_owned()));
        self
    }

    #[must_use]
    pub fn chunk(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.chunks.push(bytes.into());
        self
    }

    /// Breaks off after the chunks.
    #[must_use]
    pub fn then_fail(self, failure: Failure) -> Self {
        Self {
            failure: Some(failure),
            ..self
        }
    }

    fn into_events(self, url: &str) -> Vec<Event> {
        let mut events = Vec::new();
        if let Some(status) = self.status {
            events.push(Event::Head(Head {
                status,
                headers: self.headers,
                url: url.to_owned(),
            }));
        }
        if self.chunks.iter().map(Vec::len).sum::<usize>() > limits::RESULT_BYTES {
            events.push(Event::Failed(too_large("too_large", "the reply")));
            return events;
        }
        events.extend(self.chunks.into_iter().map(Event::Chunk));
        events.push(match self.failure {
            Some(failure) => Event::Failed(failure),
            None => Event::Done(None),
        });
        events
    }
}

fn too_large(code: &str, what: &str) -> Failure {
    Failure::new(
        code,
        format!("{what} is over the limit of {} bytes", limits::RESULT_BYTES),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Listing, NoConfig, state, time, tools};

    struct Greedy;

    impl Provider for Greedy {
        type Config = NoConfig;

        fn list_tools(_: NoConfig) -> Result<Listing> {
            Ok(Listing::default())
        }

        fn call(call: Call) -> Result<Reply> {
            let amount: usize = call.arguments()?;
            let text = "x".repeat(amount.saturating_sub(2));
            match call.tool() {
                "value" => state::set("key", &text)?,
                "key" => state::set(&"k".repeat(amount), &1)?,
                "keys" => (0..amount).try_for_each(|key| state::set(&key.to_string(), &1))?,
                "requests" => {
                    let start = |_| Request::get("https://a.example").start();
                    (0..amount).map(start).collect::<Result<Vec<_>>>()?;
                }
                "calls" => {
                    (0..amount).try_for_each(|_| tools::call("other", &json!({})).map(drop))?
                }
                "sleep" => time::sleep(Duration::from_millis(amount as u64))?,
                "reply" => drop(
                    Request::get(format!("https://a.example/{amount}"))
                        .send()?
                        .bytes()?,
                ),
                _ => return Reply::json(&text),
            }
            Reply::json(&true)
        }
    }

    #[test]
    fn each_limit_of_a_host_holds_at_its_edge() {
        for (tool, most, code) in [
            ("value", 65_536, "state_limit"),
            ("key", 256, "state_limit"),
            ("keys", 1024, "state_limit"),
            ("requests", 128, "too_many_operations"),
            ("calls", 32, "nesting_limit"),
            ("sleep", 30_000, "timeout"),
            ("reply", 16 << 20, "too_large"),
            ("result", 16 << 20, "result_too_large"),
        ] {
            let host = FakeHost::new().on_tool("other", Ok).on_request(|request| {
                let size = request
                    .url()
                    .rsplit('/')
                    .next()
                    .unwrap()
                    .parse()
                    .unwrap_or(0);
                FakeResponse::status(200).chunk(vec![0; size])
            });
            let call = |amount| host.call_bound::<Greedy>(tool, &Value::Null, &json!(amount));
            assert!(call(most).is_ok(), "{tool}");
            assert_eq!(call(most + 1).err().unwrap().code, code, "{tool}");
        }
    }
}
