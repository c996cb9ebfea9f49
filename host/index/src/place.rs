//! The URI that a listed thing has, and what a tool says of its app.

use serde_json::Value;
use toolbay_model::{ItemKind, ListedTool};

/// Where in `_meta` a tool may name its view: as MCP Apps does, as its draft did, and as ChatGPT does.
pub const VIEW_POINTERS: [&str; 3] = [
    "/ui/resourceUri",
    "/ui~1resourceUri",
    "/openai~1outputTemplate",
];

pub struct Place {
    /// A resource's URI, a template, or the URI of a tool's view.
    pub uri: Option<String>,
    pub is_for_models: bool,
    pub is_for_apps: bool,
}

impl Place {
    /// `None` for a prompt, and for a tool that says nothing of apps.
    pub fn of(tool: &ListedTool) -> Option<Self> {
        let text = tool.definition.members.get();
        if tool.kind == ItemKind::Prompt
            || (tool.kind == ItemKind::Tool && !text.contains("\"_meta\""))
        {
            return None;
        }
        let members: Value = serde_json::from_str(text).ok()?;
        let meta = &members["_meta"];
        let uri = match tool.kind {
            ItemKind::Resource => members["uri"].as_str(),
            ItemKind::Template => members["uriTemplate"].as_str(),
            _ => VIEW_POINTERS
                .iter()
                .find_map(|pointer| meta.pointer(pointer)?.as_str()),
        };
        let audiences = meta["ui"]["visibility"].as_array();
        let is_for = |audience: &str| {
            audiences.is_none_or(|audiences| audiences.iter().any(|own| own == audience))
        };
        (uri.is_some() || audiences.is_some()).then(|| Self {
            uri: uri.map(str::to_owned),
            is_for_models: is_for("model"),
            is_for_apps: is_for("app"),
        })
    }
}
