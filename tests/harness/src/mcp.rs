//! A bare client of the MCP endpoint, which shows what is on the wire.

use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::upstream::Era;
use crate::{Answer, Api, column};

#[derive(Clone)]
pub struct McpClient {
    api: Api,
    path: String,
    era: Era,
    session: Option<String>,
    capabilities: Value,
}

impl McpClient {
    /// `query` is empty, or starts with `?`.
    pub async fn connect(api: &Api, era: Era, query: &str) -> Self {
        Self::connect_with(api, era, query, json!({})).await
    }

    /// The same client, whose requests reach another host or have another key.
    pub fn through(&self, api: &Api) -> Self {
        Self {
            api: api.clone(),
            ..self.clone()
        }
    }

    pub async fn connect_with(api: &Api, era: Era, query: &str, capabilities: Value) -> Self {
        let mut client = Self {
            capabilities,
            api: api.clone(),
            path: format!("/v1/mcp{query}"),
            era,
            session: None,
        };
        if era == Era::Legacy {
            let greeting = client.greet().await;
            assert_eq!(
                greeting.expect(200)["result"]["protocolVersion"],
                "2025-11-25"
            );
            client.session = Some(
                greeting.headers["mcp-session-id"]
                    .to_str()
                    .unwrap()
                    .to_owned(),
            );
        }
        client
    }

    /// `initialize` or `server/discover`.
    pub async fn greet(&self) -> Answer {
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": self.capabilities, "clientInfo": { "name": "test", "version": "1" } });
        let request = match self.era {
            Era::Legacy => self.request("initialize", hello),
            Era::Modern => self.request("server/discover", json!({})),
        };
        Answer::to(request).await
    }

    fn http(&self, method: &str) -> RequestBuilder {
        let version = if self.era == Era::Legacy {
            "2025-11-25"
        } else {
            "2026-07-28"
        };
        let mut request = self
            .api
            .request(method, &self.path)
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", version);
        if let Some(session) = &self.session {
            request = request.header("mcp-session-id", session);
        }
        request
    }

    /// Its id is 1.
    pub fn request(&self, method: &str, params: Value) -> RequestBuilder {
        self.request_with_id(Some("1"), method, params)
    }

    /// `id` is JSON text. `None` makes a notification.
    pub fn request_with_id(
        &self,
        id: Option<&str>,
        method: &str,
        mut params: Value,
    ) -> RequestBuilder {
        let mut request = self.http("POST").header("content-type", "application/json");
        if self.era == Era::Modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
            params["_meta"]
                .as_object_mut()
                .unwrap()
                .entry("io.modelcontextprotocol/clientCapabilities")
                .or_insert(self.capabilities.clone());
            request = request.header("mcp-method", method);
            if let Some(name) = params["name"]
                .as_str()
                .or(params["uri"].as_str())
                .or(params["taskId"].as_str())
            {
                request = request.header("mcp-name", name);
            }
        }
        let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
        request.body(format!(
            r#"{{"jsonrpc":"2.0",{id}"method":"{method}","params":{params}}}"#
        ))
    }

    /// Answers a request of the server's.
    pub async fn reply(&self, id: &Value, result: Value) -> Answer {
        let message = json!({ "jsonrpc": "2.0", "id": id, "result": result });
        Answer::to(
            self.http("POST")
                .header("content-type", "application/json")
                .body(message.to_string()),
        )
        .await
    }

    /// The whole JSON-RPC answer.
    pub async fn ask(&self, method: &str, params: Value) -> Value {
        Answer::to(self.request(method, params)).await.json()
    }

    /// The `result`.
    pub async fn call(&self, name: &str, arguments: Value) -> Value {
        let mut answer = self
            .ask(
                "tools/call",
                json!({ "name": name, "arguments": arguments }),
            )
            .await;
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"].take()
    }

    pub async fn tool_names(&self) -> Vec<String> {
        column(
            &self.ask("tools/list", json!({})).await["result"]["tools"],
            "name",
        )
    }

    pub fn listen_request(&self) -> RequestBuilder {
        match self.era {
            Era::Legacy => self.http("GET"),
            Era::Modern => self.request(
                "subscriptions/listen",
                json!({ "notifications": { "toolsListChanged": true } }),
            ),
        }
    }
}

/// The messages of an event stream.
pub struct Events {
    response: Response,
    unread: String,
}

impl Events {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self {
            response,
            unread: String::new(),
        }
    }

    /// Also checks that the frame says `event: message`, and has one line of data.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            match self.unread.clone().split_once("\n\n") {
                Some((frame, rest)) => {
                    rest.clone_into(&mut self.unread);
                    if !frame.starts_with(':') {
                        return Some(
                            serde_json::from_str(
                                frame.strip_prefix("event: message\ndata: ").unwrap(),
                            )
                            .unwrap(),
                        );
                    }
                }
                None => {
                    self.unread +=
                        std::str::from_utf8(&self.response.chunk().await.unwrap()?).unwrap()
                }
            }
        }
    }

    pub async fn rest(mut self) -> Vec<Value> {
        let mut messages = Vec::new();
        while let Some(message) = self.next().await {
            messages.push(message);
        }
        messages
    }
}
