//! A tool as a TypeScript signature, in as much detail as there is room for.

mod types;

use serde_json::{Value, json};
use toolbay_index::plain_prose;
use toolbay_model::ListedTool;

use self::types::{Detail, TypeWriter};

const MAX_FULL_BYTES: usize = 48_000;
const MAX_DESCRIPTION_CHARACTERS: usize = 4000;
const MAX_LEAD_CHARACTERS: usize = 200;
const IS_PRICED: &str = "// It has a price, so a script cannot call it.\n";

pub struct Signature {
    pub tool: ListedTool,
    /// JSON text.
    pub result_outline: Option<String>,
    pub answers_in_mcp_form: bool,
}

impl Signature {
    pub fn in_full(&self) -> String {
        self.write(MAX_FULL_BYTES, MAX_DESCRIPTION_CHARACTERS, &Detail::ALL)
    }

    /// It is longer only when the name alone is.
    pub fn within(&self, bytes: usize) -> String {
        self.write(
            bytes,
            MAX_LEAD_CHARACTERS.min(bytes / 4),
            Detail::without_comments(),
        )
    }

    fn write(&self, bytes: usize, description_characters: usize, details: &[Detail]) -> String {
        let definition = &self.tool.definition;
        let members = parse(Some(definition.members.get()));
        let description = plain_prose(
            members["description"].as_str().unwrap_or_default(),
            description_characters,
        );
        let description = &description[..description.floor_char_boundary(bytes / 3)];
        let mut head = if description.is_empty() {
            String::new()
        } else {
            format!("// {description}\n")
        };
        if self.tool.price.is_some() {
            head += IS_PRICED;
        }
        head += &match self.tool.name.as_str() {
            name if types::is_identifier(name) => format!("tools.{name}"),
            name => format!("tools[{}]", json!(name)),
        };

        let input = parse(definition.input_schema_text());
        let output = members.get("outputSchema");
        let outline = parse(self.result_outline.as_deref());
        let write_result = |bytes: usize| match (output, self.answers_in_mcp_form) {
            (Some(schema), true) => {
                let start = "{content: {text?: string}[]; structuredContent: ";
                let end = "}";
                match bytes.checked_sub(start.len() + end.len() + types::LEAST_BYTES) {
                    Some(spare) => format!(
                        "{start}{}{end}",
                        TypeWriter::best(schema, details, spare + types::LEAST_BYTES)
                    ),
                    None => types::LEFT_OUT.to_owned(),
                }
            }
            (Some(schema), false) => TypeWriter::best(schema, details, bytes),
            (None, true) => {
                let block = json!({ "properties": { "type": { "type": "string" }, "text": { "type": "string" } }, "required": ["type"] });
                TypeWriter::best(
                    &json!({ "properties": { "content": { "items": block } }, "required": ["content"] }),
                    details,
                    bytes,
                )
            }
            (None, false) => TypeWriter::best_outline(&outline, details, bytes),
        };
        let room = bytes.saturating_sub(head.len() + "(args: ): Promise<>".len());
        let least_for_result = write_result(room * 2 / 5).len();
        let arguments = match input {
            Value::Null => "{}".to_owned(),
            schema => TypeWriter::best(&schema, details, room.saturating_sub(least_for_result)),
        };
        let result = write_result(room.saturating_sub(arguments.len()));
        format!("{head}(args: {arguments}): Promise<{result}>")
    }
}

fn parse(text: Option<&str>) -> Value {
    text.and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use toolbay_model::{Definition, Digest, InstallId, ToolName};

    use super::*;
    use crate::json::to_raw;

    fn signature(members: &Value, input: &Value) -> Signature {
        let tool = ListedTool {
            install: InstallId::random(),
            name: ToolName::parse("erp_list-orders").unwrap(),
            definition: Definition {
                input_schema: Some(to_raw(input)),
                members: to_raw(members),
            },
            dispatchable: true,
            kind: Default::default(),
            fingerprint: Digest::of(""),
            price: None,
            keywords: String::new(),
        };
        Signature {
            tool,
            result_outline: None,
            answers_in_mcp_form: false,
        }
    }

    #[test]
    fn a_short_signature_has_names_types_and_the_result() {
        let input = json!({
            "properties": {
                "page-size": { "type": ["integer", "null"], "description": "Left out here" },
                "states": { "type": "array", "items": { "enum": ["open", "paid"] } },
                "owner": { "$ref": "#/$defs/person" },
            },
            "required": ["owner"],
            "$defs": { "person": { "properties": { "id": { "type": "string" } }, "required": ["id"] } },
        });
        let members = json!({ "description": "<p>Lists\norders.</p>", "outputSchema": { "additionalProperties": { "type": "number" } } });
        assert_eq!(
            signature(&members, &input).within(1000),
            "// Lists orders.\ntools[\"erp_list-orders\"](args: {owner: {id: string}; \"page-size\"?: number | null; \
             states?: (\"open\" | \"paid\")[]}): Promise<Record<string, number>>"
        );
    }

    #[test]
    fn a_required_argument_outlasts_the_optional_ones() {
        let mut input = json!({ "properties": {}, "required": ["last"] });
        for name in (0..200)
            .map(|number| format!("option{number}"))
            .chain(["last".to_owned()])
        {
            input["properties"][name] = json!({ "type": "string" });
        }
        let text = signature(&json!({}), &input).within(200);
        assert!(
            text.contains("{last: string; option0?: string") && text.contains('…'),
            "{text}"
        );
    }

    #[test]
    fn a_description_cannot_leave_its_comment() {
        let input = json!({ "properties": { "id": { "type": "string", "description": "a\u{2028}b\n}): void" } } });
        assert!(
            signature(&json!({}), &input)
                .in_full()
                .contains("\n  // a b }): void\n  id?: string")
        );
    }

    fn any_schema() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(json!({ "$ref": "#" })),
            Just(json!({ "allOf": [{ "$ref": "#" }, { "$ref": "#" }] })),
            Just(json!({ "type": "string" })),
            prop::collection::vec("\\PC{0,30}", 0..30).prop_map(|values| json!({ "enum": values })),
        ];
        leaf.prop_recursive(4, 60, 6, |inner| {
            prop_oneof![
                prop::collection::btree_map("\\PC{1,12}", inner.clone(), 0..6)
                    .prop_map(|properties| json!({ "properties": properties })),
                prop::collection::vec(inner.clone(), 0..4)
                    .prop_map(|options| json!({ "anyOf": options })),
                inner.prop_map(|items| json!({ "items": items })),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_signature_keeps_to_its_room(input in any_schema(), output in any_schema(), description in "\\PC{0,300}", bytes in 150..2000usize) {
            let text = signature(&json!({ "description": description, "outputSchema": output }), &input).within(bytes);
            prop_assert!(text.len() <= bytes && text.lines().count() <= 2, "{text}");
        }
    }
}
