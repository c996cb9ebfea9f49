//! Legal requests that cost a host much, and clients that keep what they are given.

use std::path::Path;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpSocket, TcpStream};

use crate::Api;
use crate::mock::Port;

pub const MIB: usize = 1 << 20;

pub const PLUGIN: &str = r#"
import { definePlugin } from "toolbay";

export default definePlugin({
  tools: {
    chatter: {
      description: "Writes long lines to the log",
      run: () => {
        for (let line = 0; line < 256; line++) console.log("x".repeat(8000));
        return null;
      },
    },
    fill: {
      description: "Writes values of 60 KB, and gives how many it could, and why no more",
      run: async ({ prefix, count }, ctx) => {
        for (let written = 0; written < count; written++) {
          try {
            await ctx.state.set(`${prefix}${written}`, "x".repeat(60_000));
          } catch (error) {
            return { written, cause: error.message };
          }
        }
        return { written: count };
      },
    },
    fetches: {
      description: "Opens that many requests at once",
      run: async ({ url, count }) => {
        const all = await Promise.allSettled(Array.from({ length: count }, () => fetch(url)));
        return all.filter((one) => one.status === "fulfilled").length;
      },
    },
  },
});
"#;

/// Arguments that take over fifty times their size once they are parsed.
pub fn small_objects(count: usize) -> String {
    format!(r#"{{"items":[{}]}}"#, vec![r#"{"a":1}"#; count].join(","))
}

/// Each level has its keys out of order.
pub fn nested_objects(levels: usize, bytes: usize) -> String {
    let text = "x".repeat(bytes);
    format!(
        r#"{}"{text}"{}"#,
        r#"{"b":"#.repeat(levels),
        r#","a":0}"#.repeat(levels)
    )
}

/// A value that is no string fails it in two to the power of `levels` ways.
pub fn branching_schema(levels: usize) -> Value {
    let mut schema =
        json!({ "type": "object", "properties": { "value": { "$ref": "#/$defs/0" } } });
    for level in 0..levels {
        let next = json!({ "$ref": format!("#/$defs/{}", level + 1) });
        schema["$defs"][level.to_string()] = json!({ "anyOf": [next, next] });
    }
    schema["$defs"][levels.to_string()] = json!({ "type": "string" });
    schema
}

/// A request that installs the probe with one tool, `check`, which has that schema.
pub fn probe_with_schema(schema: &Value) -> Value {
    json!({ "config": { "definitions": [{ "name": "check", "inputSchema": schema }] } })
}

/// A request that installs the probe with that many tools, which share a few dozen words.
pub fn probe_with_tools(count: usize) -> Value {
    const VERBS: [&str; 7] = [
        "create", "delete", "list", "update", "export", "search", "archive",
    ];
    const NOUNS: [&str; 5] = ["invoice", "customer", "ticket", "report", "order"];
    let definition = |number: usize| {
        let description = format!(
            "{} the {} of account {number}",
            VERBS[number % 7],
            NOUNS[number % 5]
        );
        json!({ "name": format!("t{number}"), "description": description, "inputSchema": { "type": "object" } })
    };
    json!({ "config": { "definitions": (0..count).map(definition).collect::<Vec<_>>() } })
}

/// A skill whose other files are that many bytes in all.
pub fn large_skill(name: &str, bytes: usize) -> Value {
    let line = format!("a line of {name}\n");
    let file = line.repeat(bytes / 4 / (line.len() + 1));
    let files = json!({ "a.txt": file, "b.txt": file, "c.txt": file, "d.txt": file });
    json!({ "name": name, "description": "Large", "content": "Read the files.", "files": files })
}

pub fn call_body(name: &str, arguments: &str) -> String {
    format!(r#"{{"name":"{name}","arguments":{arguments}}}"#)
}

/// Takes requests, and never answers. Gives its URL.
pub fn silent_upstream() -> String {
    let port = Port::reserve();
    let url = port.url();
    port.serve(axum::Router::new().fallback(std::future::pending::<()>));
    url
}

/// Of the files that are directly in it.
pub fn bytes_in(folder: &Path) -> usize {
    let files = std::fs::read_dir(folder).unwrap().flatten();
    files
        .filter_map(|file| file.metadata().ok())
        .map(|file| file.len() as usize)
        .sum()
}

impl Api {
    /// A connection that sends this, and reads nothing for as long as it is kept.
    pub async fn send_raw(&self, bytes: &[u8]) -> TcpStream {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        let address = self.url.trim_start_matches("http://").parse().unwrap();
        let mut stream = socket.connect(address).await.unwrap();
        // The host may refuse it, and close, before all of it is sent.
        drop(stream.write_all(bytes).await);
        stream
    }

    /// The head of a POST whose body is to be that long.
    pub fn head_of_post(&self, path: &str, length: usize) -> String {
        let host = self.url.trim_start_matches("http://");
        format!(
            "POST {path} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {}\r\n\
             content-type: application/json\r\ncontent-length: {length}\r\n\r\n",
            self.key
        )
    }

    pub async fn post_and_never_read(&self, path: &str, body: &str) -> TcpStream {
        self.send_raw((self.head_of_post(path, body.len()) + body).as_bytes())
            .await
    }
}
