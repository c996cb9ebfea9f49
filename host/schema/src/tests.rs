use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, json};

use super::*;

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";

fn compile(schema: &Value) -> Schema {
    Schema::compile(&schema.to_string()).unwrap()
}

fn pointers(schema: &Value, instance: &Value) -> Vec<String> {
    let faults = compile(schema)
        .faults(
            &instance.to_string(),
            Duration::from_secs(60),
            LongStrings::LeftToUpstream,
        )
        .unwrap();
    faults.into_iter().map(|fault| fault.pointer).collect()
}

#[test]
fn each_failing_place_is_named() {
    let schema = json!({ "required": ["a/b"], "properties": { "list": { "items": { "type": "integer" } } } });
    assert_eq!(
        pointers(&schema, &json!({ "list": [1, "x", 2, null] })),
        ["/a~1b", "/list/1", "/list/3"]
    );
}

#[test]
fn a_schema_is_read_by_its_own_draft_and_by_2020_12_when_it_names_none() {
    let tuple = json!({ "$schema": DRAFT_7, "items": [{ "type": "string" }] });
    assert_eq!(pointers(&tuple, &json!([1])), ["/0"]);
    assert_eq!(
        pointers(
            &json!({ "prefixItems": [{ "type": "string" }] }),
            &json!([1])
        ),
        ["/0"]
    );
    let beside_a_reference = |draft| json!({ "$schema": draft, "$ref": "#/definitions/any", "maximum": 1, "definitions": { "any": {} } });
    assert!(pointers(&beside_a_reference(DRAFT_7), &json!(2)).is_empty());
    assert_eq!(pointers(&beside_a_reference(DRAFT_2020), &json!(2)), [""]);
}

#[test]
fn a_reference_to_anywhere_else_is_refused() {
    for target in [
        "http://127.0.0.1:9/schema.json",
        "file:///nothing/schema.json",
    ] {
        assert!(Schema::compile(&json!({ "$ref": target }).to_string()).is_err());
    }
}

#[test]
fn patterns_do_not_blow_up() {
    let bait = json!(format!("{}!", "a".repeat(200)));
    assert_eq!(pointers(&json!({ "pattern": "^(a+)+$" }), &bait), [""]);
    assert_eq!(
        pointers(&json!({ "pattern": "^((?=a)a+)+\\1$" }), &bait),
        [""]
    );
    assert!(pointers(&json!({ "pattern": "^(?!b)a+!$" }), &bait).is_empty());
}

fn ladder(draft: &str, rungs: usize, rung: impl Fn(Value) -> Value) -> Value {
    let link = |index: usize| json!({ "$ref": format!("#/definitions/n{index}") });
    let mut definitions: Map<_, _> = (0..rungs)
        .map(|index| (format!("n{index}"), rung(link(index + 1))))
        .collect();
    definitions.insert(format!("n{rungs}"), json!({ "type": "string" }));
    json!({ "$schema": draft, "allOf": [link(0)], "definitions": definitions })
}

#[test]
fn an_exponential_schema_is_stopped() {
    for draft in [DRAFT_7, DRAFT_2020] {
        let schema = compile(&ladder(draft, 60, |next| json!({ "anyOf": [next, next] })));
        assert_eq!(
            schema.faults("1", Duration::from_millis(20), LongStrings::Tried),
            Err(Stop::Exhausted)
        );
        assert_eq!(
            schema.faults(
                "\"fine\"",
                Duration::from_secs(60),
                LongStrings::LeftToUpstream
            ),
            Ok(Vec::new())
        );
    }
}

#[test]
fn a_chain_of_references_past_the_limit_is_refused() {
    let chain = ladder(DRAFT_2020, watch::MAX_REFERENCES, |next| next).to_string();
    assert!(
        Schema::compile(&chain)
            .err()
            .unwrap()
            .contains("references")
    );
}

#[test]
fn a_pattern_that_backtracks_judges_only_short_text() {
    for draft in ["http://json-schema.org/draft-04/schema#", DRAFT_2020] {
        let schema = json!({ "$schema": draft, "pattern": r"(?=.*[A-Z])(?=.*\d)" });
        let verdicts = ["A1".to_owned(), "a".repeat(100), "a".repeat(1 << 20)]
            .map(|text| pointers(&schema, &json!(text)).is_empty());
        assert_eq!(verdicts, [true, false, true]);
    }
}

#[test]
fn patterns_in_javascript_s_looser_spelling_work() {
    assert!(pointers(&json!({ "pattern": r"^[\w-.]+[^]$" }), &json!("a-b.c\n")).is_empty());
    assert_eq!(
        pointers(&json!({ "pattern": r"^[\w-.]+$" }), &json!("a b")),
        [""]
    );
}

fn schemas() -> impl Strategy<Value = Value> {
    let leaves = [
        json!(true),
        json!({ "type": "integer" }),
        json!({ "enum": [1, { "a": 1 }] }),
        json!({ "required": ["a"] }),
        json!({ "maxProperties": 1 }),
        json!({ "$ref": "#/definitions/small" }),
        json!({ "$ref": "#/definitions/small", "minimum": 1 }),
    ];
    prop::sample::select(leaves.to_vec()).prop_recursive(3, 16, 2, |inner| {
        (inner.clone(), inner, 0..6).prop_map(|(a, b, form)| match form {
            0 => json!({ "properties": { "a": a, "const": b }, "additionalProperties": false }),
            1 => json!({ "oneOf": [a, b] }),
            2 => json!({ "not": a, "items": b }),
            3 => json!({ "allOf": [a], "unevaluatedProperties": b }),
            4 => json!({ "if": a, "then": b }),
            _ => json!({ "$ref": "#/definitions/small", "allOf": [a, b] }),
        })
    })
}

fn instances() -> impl Strategy<Value = Value> {
    (0..4)
        .prop_map(Value::from)
        .prop_recursive(3, 8, 2, |inner| {
            (inner.clone(), inner, 0..3).prop_map(|(a, b, form)| match form {
                0 => json!([a, b]),
                1 => json!({ "a": a }),
                _ => json!({ "a": a, "const": b }),
            })
        })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn watching_changes_no_verdict(body in schemas(), instance in instances(), draft in prop::sample::select(vec![DRAFT_7, DRAFT_2020])) {
        let schema = json!({ "$schema": draft, "allOf": [body], "definitions": { "small": { "maximum": 2 } } });
        prop_assert_eq!(pointers(&schema, &instance).is_empty(), jsonschema::is_valid(&schema, &instance));
    }
}
