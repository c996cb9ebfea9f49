//! The `skill` source: each install is one tool that gives the skill's text.

use serde::{Deserialize, Serialize};
use toolbay_sdk::{Call, Failure, Listing, Needs, Provider, Reply, Result, Tool, Value, json};

const MAX_CONTENT_BYTES: usize = 256 * 1024;

struct Skills;

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    description: String,
    content: String,
}

#[derive(Serialize)]
struct Skill<'a> {
    name: &'a str,
    description: &'a str,
    content: &'a str,
}

impl Provider for Skills {
    type Config = Config;

    fn config_schema() -> Value {
        json!({
            "type": "object",
            "required": ["content"],
            "properties": {
                "description": { "type": "string", "description": "When an agent should load this skill" },
                "content": { "type": "string", "description": "The instructions, in Markdown" },
            },
        })
    }

    fn needs(config: Config) -> Result<Needs> {
        if config.content.trim().is_empty() {
            return Err(Failure::invalid_config("`content` is blank: a skill needs its instructions"));
        }
        if config.content.len() > MAX_CONTENT_BYTES {
            let size = config.content.len();
            return Err(Failure::invalid_config(format!("`content` is {size} bytes, and the limit is 256 KiB")));
        }
        Ok(Needs::default())
    }

    fn list_tools(config: Config) -> Result<Listing> {
        let tool = Tool::new(&toolbay_sdk::context()?.install, &config.description)
            .input_schema(json!({ "type": "object", "properties": {} }))
            .with("annotations", json!({ "readOnlyHint": true, "openWorldHint": false }));
        Ok([tool].into_iter().collect())
    }

    fn call(call: Call) -> Result<Reply> {
        let config: Config = toolbay_sdk::config()?;
        Reply::json(&Skill { name: call.tool(), description: &config.description, content: &config.content })
    }
}

toolbay_sdk::export!(Skills);

#[cfg(test)]
mod tests {
    use toolbay_sdk::testing::FakeHost;

    use super::*;

    #[test]
    fn a_call_gives_the_skill() {
        let host =
            FakeHost::new().config(json!({ "description": "d", "content": "c" })).context("install", json!("triage"));
        let reply = host.call::<Skills>("triage", &json!({})).unwrap();
        assert_eq!(reply.text(), r#"{"name":"triage","description":"d","content":"c"}"#);
    }

    #[test]
    fn blank_or_oversized_content_is_refused() {
        let describe = |content: String| FakeHost::new().config(json!({ "content": content })).describe::<Skills>();
        assert!(describe("x".repeat(MAX_CONTENT_BYTES)).is_ok());
        assert!(describe("x".repeat(MAX_CONTENT_BYTES + 1)).unwrap_err().message.contains("256 KiB"));
        assert!(describe(" \r\n".to_owned()).unwrap_err().message.contains("blank"));
    }
}
