//! The `skill` source: each install is one tool that gives the skill's text, or one of its other files.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use toolbay_sdk::{Call, Failure, Listing, Needs, Provider, Reply, Result, Tool, Value, json};

const MAX_CONTENT_BYTES: usize = 256 * 1024;
/// Both count the SKILL.md, and are those of MCP's skills extension.
const MAX_FILES: usize = 512;
const MAX_TOTAL_BYTES: usize = 16 << 20;
const MAX_PATH_BYTES: usize = 255;

struct Skills;

#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    description: String,
    content: String,
    #[serde(default)]
    files: BTreeMap<String, File>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum File {
    Text(String),
    Bytes { base64: String },
}

#[derive(Deserialize)]
struct Arguments {
    file: Option<String>,
}

#[derive(Serialize)]
struct Skill<'a> {
    name: &'a str,
    description: &'a str,
    content: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<&'a String>,
}

impl Provider for Skills {
    type Config = Config;

    fn config_schema() -> Value {
        json!({
            "type": "object",
            "required": ["content"],
            "properties": {
                "description": {
                    "type": "string",
                    "description": "When an agent should load this skill",
                },
                "content": { "type": "string", "description": "The instructions, in Markdown" },
                "files": {
                    "type": "object",
                    "description": "The folder's other files, by path: text, or {base64}",
                    "additionalProperties": {
                        "type": ["string", "object"],
                        "required": ["base64"],
                        "properties": { "base64": { "type": "string" } },
                    },
                },
            },
        })
    }

    fn needs(config: Config) -> Result<Needs> {
        check(&config).map_err(Failure::invalid_config)?;
        Ok(Needs::default())
    }

    fn list_tools(config: Config) -> Result<Listing> {
        let mut properties = json!({});
        if !config.files.is_empty() {
            properties["file"] = json!({
                "type": "string",
                "description": "One of the skill's `files`, to read in place of its instructions",
            });
        }
        let tool = Tool::new(&toolbay_sdk::context()?.install, &config.description)
            .input_schema(json!({ "type": "object", "properties": properties }))
            .with(
                "annotations",
                json!({ "readOnlyHint": true, "openWorldHint": false }),
            );
        Ok([tool].into_iter().collect())
    }

    fn call(call: Call) -> Result<Reply> {
        let config: Config = toolbay_sdk::config()?;
        let arguments: Arguments = call.arguments()?;
        let name = call.tool();
        let path = arguments.file.unwrap_or_default();
        if path.is_empty() || path == "SKILL.md" {
            return Reply::json(&Skill {
                name,
                description: &config.description,
                content: &config.content,
                files: config.files.keys().collect(),
            });
        }
        match config.files.get(path.trim_start_matches("./")) {
            Some(File::Text(text)) => {
                Reply::json(&json!({ "name": name, "file": path, "content": text }))
            }
            Some(File::Bytes { base64 }) => {
                Reply::json(&json!({ "name": name, "file": path, "base64": base64 }))
            }
            None => Err(Failure::new(
                "no_such_file",
                format!(
                    "the skill has no file {path:?}: call it with no arguments for its `files`"
                ),
            )),
        }
    }
}

fn check(Config { content, files, .. }: &Config) -> Result<(), String> {
    if content.trim().is_empty() {
        return Err("`content` is blank: a skill needs its instructions".to_owned());
    }
    if content.len() > MAX_CONTENT_BYTES {
        return Err(format!(
            "`content` is {} bytes, and the limit is 256 KiB",
            content.len()
        ));
    }
    if files.len() >= MAX_FILES {
        return Err(format!(
            "the skill has {} files, and the limit is {MAX_FILES}",
            files.len() + 1
        ));
    }
    let mut total = content.len();
    for (path, file) in files {
        check_path(path)?;
        for (slash, _) in path.match_indices('/') {
            let folder = &path[..slash];
            if files.contains_key(folder) {
                return Err(format!("{folder:?} is both a file and a folder"));
            }
        }
        total += match file {
            File::Text(text) => text.len(),
            File::Bytes { base64 } => BASE64_STANDARD
                .decode(base64)
                .map_err(|error| format!("{path:?} is not base64: {error}"))?
                .len(),
        };
    }
    if total > MAX_TOTAL_BYTES {
        return Err(format!(
            "the skill's files are {total} bytes, and the limit is 16 MiB"
        ));
    }
    Ok(())
}

/// Clients unpack these onto their disks.
fn check_path(path: &str) -> Result<(), String> {
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..")
            && !part.contains(|letter: char| letter.is_control() || "\\:".contains(letter))
    };
    if path.len() > MAX_PATH_BYTES || !path.split('/').all(is_plain) {
        let start: String = path.chars().take(100).collect();
        return Err(format!(
            "{start:?} is not a path inside the skill's folder: use up to {MAX_PATH_BYTES} bytes, with `/` and no `..`"
        ));
    }
    let first_part = path.split('/').next().unwrap_or_default();
    if first_part.eq_ignore_ascii_case("SKILL.md") {
        return Err("`files` has a SKILL.md, and so does `content`: give it once".to_owned());
    }
    Ok(())
}

toolbay_sdk::export!(Skills);
