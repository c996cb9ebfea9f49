use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use toolbay_model::controls::RuleEffect;
use toolbay_model::{Caller, Group, Identity, OrgId, Result, Role, Slug, ToolName, UserId};

use super::*;

fn book(default: &str, rules: &[Value]) -> Result<Rulebook> {
    Rulebook::compile(
        serde_json::from_value(json!({ "default": default, "rules": rules })).unwrap(),
    )
}

fn denying(when: &str) -> Result<Rulebook> {
    book(
        "allow",
        &[json!({ "name": "r", "effect": "deny", "when": when })],
    )
}

fn member_of(group: &str) -> Caller {
    let identity = Identity::new(
        "key:k",
        OrgId::default(),
        UserId::parse("u").unwrap(),
        Role::Member,
    );
    Identity {
        groups: [Group::parse(group).unwrap()].into(),
        ..identity
    }
    .at_home()
}

fn tool(name: &str) -> ToolFacts {
    let slug = Slug::parse("erp").unwrap();
    let is_read_only = name.ends_with("read");
    ToolFacts {
        name: ToolName::parse(name).unwrap(),
        source: slug.clone(),
        install: slug,
        is_read_only,
        is_destructive: !is_read_only,
    }
}

fn far_off() -> Instant {
    Instant::now() + Duration::from_mins(10)
}

fn judge(
    book: &Rulebook,
    caller: &Caller,
    tool: &ToolFacts,
    arguments: &str,
    via: Option<&Slug>,
) -> Result<Judgement> {
    let rules = book.about(
        caller.identity(),
        Some(&book.covering(&caller.scope().project, &tool.name)),
    );
    book.judge(
        &rules,
        caller,
        tool,
        CallFacts { arguments, via },
        far_off(),
    )
}

/// `None` when it fails.
fn outcome(when: &str, arguments: &str) -> Option<bool> {
    let judged = judge(
        &denying(when).unwrap(),
        &member_of("finance"),
        &tool("erp_refund"),
        arguments,
        None,
    )
    .unwrap();
    judged
        .matches
        .first()
        .map_or(Some(false), |found| found.failure.is_none().then_some(true))
}

#[test]
fn a_value_that_is_written_another_way_holds_or_fails() {
    for (when, given, expected) in [
        ("args.a > 500", "500", Some(false)),
        ("args.a > 500", "500.0", Some(false)),
        ("args.a > 500", "-1e3", Some(false)),
        ("args.a > 500", "1e3", Some(true)),
        ("args.a > 500", "500.01", Some(true)),
        ("args.a > 500", "18446744073709551615", Some(true)),
        ("args.a > 500", "1e300", Some(true)),
        ("args.a > 500", "500.00000000000000001", None),
        ("args.a > 0", "1e-400", None),
        ("args.a > 500", r#""9000""#, None),
        ("args.a > 500", "[9000]", None),
        ("args.a > 500", "null", None),
        ("args.b > 500", "1", None),
        ("args.a * 2 == 2000.0", "1e3", Some(true)),
        ("args.a == 9000", r#""9000""#, None),
        ("args.a != '9000'", "9000", None),
        ("args.a in [1, 9000]", r#""9000""#, None),
        ("args.a in ['x', 9000]", "9e3", Some(true)),
        ("args.a == [9000]", r#"["9000"]"#, None),
        ("args.a == {'n': 9000}", r#"{"n": "9000"}"#, None),
        ("args.a == {'n': 9000}", r#"{"n": 9e3}"#, Some(true)),
        ("args.a == true", r#""true""#, None),
        ("args.a == null", "1", Some(false)),
        ("args.a == 9007199254740993", "9007199254740993", Some(true)),
        (
            "args.a == 9007199254740993",
            "9007199254740999",
            Some(false),
        ),
        ("args.a == 9007199254740992", "9007199254740993", None),
        ("args.a == 9007199254740993", "9007199254740993.0", None),
        (
            "has(args.a.sum) && args.a.sum > 5",
            r#"{"\u017fum": 9}"#,
            None,
        ),
        ("has(args.a.sum) && args.a.sum > 5", "{}", Some(false)),
        ("!has(args.a.dryRun)", r#"{"DRYRUN": true}"#, None),
        ("args.a == {'force': true}", r#"{"Force": true}"#, None),
        ("'x-y' in keys(args.a)", r#"{"X-Y": 1}"#, None),
        (
            "'x-y' in keys(args.a) && args.a['x-y'] == 1",
            r#"{"x-y": 1}"#,
            Some(true),
        ),
        (
            "has(args.a) && 'usd' != 'eur'",
            r#"{"A": 1, "USD": 2}"#,
            Some(true),
        ),
        ("'admin' in args.a", r#"{"0": "admin"}"#, None),
        ("args.a.exists(to, to == 'x')", r#"{"0": "x"}"#, None),
        ("args.a.matches('9')", "9", None),
        (
            "args.a.exists(line, line.n > 5)",
            r#"[{"s": "7", "n": 1.5}, {"n": 6e0}]"#,
            Some(true),
        ),
        (
            "args.a.filter(n, n > 1).size() == 1 && args.a.exists_one(n, n == 2)",
            "[1, 2]",
            Some(true),
        ),
        (
            "args.a.matches('^x+$') && 'a' in args && type(args.a) == string",
            r#""xx""#,
            Some(true),
        ),
        (
            "'finance' in caller.groups && caller.role == 'member' && tool.destructive && via == ''",
            "0",
            Some(true),
        ),
        (
            "now > timestamp('2020-01-01T00:00:00Z') && now.getHours('Europe/Oslo') < 24",
            "0",
            Some(true),
        ),
    ] {
        assert_eq!(
            outcome(when, &format!(r#"{{"a": {given}}}"#)),
            expected,
            "{when} of {given}"
        );
    }
}

#[test]
fn keys_that_differ_in_case_are_refused_only_where_a_rule_reads_one() {
    let book = denying("args.amount > 500").unwrap();
    let judged = |arguments| judge(&book, &member_of("a"), &tool("t"), arguments, None);
    assert!(judged(r#"{"amount": 1, "Amount": 9000}"#).is_err());
    assert_eq!(
        judged(r#"{"amount": 1, "note": 1, "Note": 2}"#)
            .unwrap()
            .effect,
        RuleEffect::Allow
    );
}

#[test]
fn a_rule_that_is_only_tried_refuses_no_arguments() {
    let book = book(
        "allow",
        &[json!({ "name": "r", "effect": "deny", "when": "args.id == 1", "enforce": false })],
    )
    .unwrap();
    let judged = judge(
        &book,
        &member_of("a"),
        &tool("t"),
        r#"{"id": 1, "ID": 2}"#,
        None,
    );
    assert_eq!(judged.unwrap().effect, RuleEffect::Allow);
}

#[test]
fn a_broken_condition_is_refused_with_its_place() {
    for (when, cause) in [
        ("args.amount >", "at 1:14"),
        ("true &&\n  arg.amount > 1", "at 2:3, there is no `arg`"),
        ("tool.readonly", "`tool` has no `readonly`"),
        ("args.a.startswith('x')", "no function `startswith`"),
        ("args.a.matches('(')", "open group"),
        ("args.a.matches('(a{100}){100}')", "size limit"),
        ("args.a.matches(args.b)", "written out"),
        ("args.a.map(x, args).size() > 1", "`map` is not offered"),
        (
            "[args, args, args, args, args, args, args].size() > 1",
            "more than 6",
        ),
        ("500", "true or false"),
        ("", "at 1:1"),
        (
            &format!("{}true{}", "(".repeat(2000), ")".repeat(2000)),
            "at 1:",
        ),
        (&format!("1{} > 0", "-1".repeat(2000)), "at 1:"),
        (&format!("args{} > 0", ".a".repeat(2000)), "at 1:"),
    ] {
        let refusal = denying(when).err().unwrap().detail;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn the_deepest_condition_is_judged_on_an_ordinary_stack() {
    assert_eq!(
        outcome(&format!("args.a{} > 0", " - 1".repeat(30)), r#"{"a": 31}"#),
        Some(true)
    );
    let nested = format!(r#"{{"a": {}1{}}}"#, "[".repeat(99), "]".repeat(99));
    assert_eq!(outcome("args.a == args.a", &nested), Some(true));
}

#[test]
fn a_condition_that_would_loop_for_long_fails() {
    let arguments = json!({ "a": Vec::from_iter(0..400) }).to_string();
    assert_eq!(
        outcome("args.a.all(x, args.a.all(y, true))", &arguments),
        None
    );
}

const OF_THE_LIST: [&str; 5] = [
    "true",
    "false",
    "tool.readOnly",
    "'a' in caller.groups",
    "caller.user > 1",
];
const OF_A_CALL: [&str; 3] = ["args.n > 1", "args.n <= 1", "via == ''"];

fn rules() -> impl Strategy<Value = Vec<Value>> {
    let who = select(vec![
        json!({ "groups": ["a"] }),
        json!({ "users": ["u"] }),
        json!({ "roles": ["admin"] }),
        json!({ "roles": ["member"] }),
    ]);
    let when = select([&OF_THE_LIST[..], &OF_A_CALL[..]].concat());
    let rule = (
        select(vec!["allow", "approve", "deny"]),
        select(vec!["*", "*_read", "erp_pay"]),
        who,
        when,
        proptest::bool::weighted(0.8),
    );
    prop::collection::vec(rule, 0..5).prop_map(|rules| {
        let numbered = rules.into_iter().enumerate();
        numbered.map(|(number, (effect, tools, who, when, enforce))| json!({ "name": format!("r{number}"), "effect": effect, "tools": [tools], "who": who, "when": when, "enforce": enforce })).collect()
    })
}

proptest! {
    #![proptest_config(Config { cases: 512, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    #[test]
    fn a_shortcut_allows_only_what_the_interpreter_does(
        operator in select(vec!["==", "!=", "<", "<=", ">", ">="]),
        constant in select(vec!["0", "500", "9007199254740993", "'500'", "'a'", "'é'", "500.0"]),
        value in r#"-?0|499|500|501|5e2|500\.0|9007199254740992|"500"|"a"|"\\u0061"|"é"|"z"|null|\[500\]"#,
        name in r"s|s|s|S|\\u0073|t",
        other in r"u|u|u|S|ſ|\\u0053",
    ) {
        let book = denying(&format!("args.s {operator} {constant}")).unwrap();
        let caller = member_of("a");
        let arguments = format!(r#"{{"{name}":{value},"{other}":1}}"#);
        if book.surely_allow(&book.about(caller.identity(), None), &arguments) {
            prop_assert!(judge(&book, &caller, &tool("erp_pay"), &arguments, None).unwrap().matches.is_empty());
        }
    }

    #[test]
    fn a_list_hides_what_no_call_could_pass_and_nothing_else(
        default in select(vec!["allow", "deny"]),
        mut rules in rules(),
        group in "[ab]",
        name in select(vec!["erp_read", "erp_pay"]),
    ) {
        let caller = member_of(&group);
        let tool = tool(name);
        let whole = book(default, &rules).unwrap();
        let about = whole.about(caller.identity(), None);
        let is_hidden = whole.forbids(&about, &caller, &tool.name, || tool.clone(), far_off()).is_some();
        let effect = |book: &Rulebook, arguments, via| judge(book, &caller, &tool, arguments, via).unwrap().effect;

        rules.reverse();
        let reversed = book(default, &rules).unwrap();
        for arguments in ["{}", r#"{"n": 1}"#, r#"{"n": 2}"#] {
            for via in [None, Some(&tool.install)] {
                prop_assert!(!is_hidden || effect(&whole, arguments, via) == RuleEffect::Deny);
                prop_assert_eq!(effect(&whole, arguments, via), effect(&reversed, arguments, via));
            }
        }

        // With each condition on a call as kind as it could be, only those of the list can deny.
        for rule in rules.iter_mut().filter(|rule| OF_A_CALL.iter().any(|when| rule["when"] == *when)) {
            rule["when"] = (rule["effect"] != "deny").to_string().into();
        }
        prop_assert_eq!(is_hidden, effect(&book(default, &rules).unwrap(), "{}", None) == RuleEffect::Deny);
    }
}

#[test]
fn a_plain_comparison_that_is_false_needs_no_interpreter() {
    let book = denying("args.amount > 500").unwrap();
    let rules = book.about(member_of("a").identity(), None);
    assert!(book.surely_allow(&rules, r#"{"amount":500,"note":"x"}"#));
    assert!(!book.surely_allow(&rules, r#"{"amount":501}"#));
}
