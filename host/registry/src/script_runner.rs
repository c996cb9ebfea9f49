//! What runs scripts, in the form of an install with one tool, so that it takes the call path as any other does.
//! It is never stored or listed.

use serde_json::json;
use serde_json::value::to_raw_value;
use toolbay_model::script::RUN_CODE;
use toolbay_model::{
    Definition, Digest, Error, Health, Install, InstallId, InstallSettings, ItemKind, ListedTool,
    Needs, OrgId, Result, Source, SourceCapabilities, Tool, ToolName,
};
use toolbay_store::Candidate;

use crate::built_in::slug;

pub fn script_runner(org: &OrgId) -> Result<Candidate> {
    let id = InstallId::parse(&"0".repeat(24))?;
    let source = Source {
        name: slug("code"),
        rank: 0,
        component: Digest::of(RUN_CODE),
        built_in: true,
        capabilities: SourceCapabilities {
            runs_scripts: true,
            ..SourceCapabilities::default()
        },
    };
    let schema = json!({
        "type": "object",
        "properties": { "code": { "type": "string" } },
        "required": ["code"],
        "additionalProperties": false,
    });
    let listed = ListedTool {
        install: id.clone(),
        name: ToolName::parse(RUN_CODE)?,
        definition: Definition {
            input_schema: Some(to_raw_value(&schema).map_err(Error::internal)?),
            // It does nothing by itself, and each call that it makes is judged as what it is.
            members: to_raw_value(
                &json!({ "annotations": { "readOnlyHint": true, "destructiveHint": false } }),
            )
            .map_err(Error::internal)?,
        },
        dispatchable: true,
        kind: ItemKind::Tool,
        fingerprint: source.component,
        price: None,
        keywords: String::new(),
    };
    Ok(Candidate {
        install: Install {
            id,
            org: org.clone(),
            name: source.name.clone(),
            source,
            shared: false,
            version: 1,
            created_at_ms: 0,
            settings: InstallSettings::default(),
            code: None,
            needs: Needs::default(),
            health: Health::default(),
        },
        tool: Tool {
            listed,
            original: RUN_CODE.to_owned(),
            binding: "null".to_owned(),
        },
    })
}
