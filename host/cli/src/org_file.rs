//! An org file as the text that people keep.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use toolbay_model::KnownFields;
use toolbay_model::org_file::{FORMAT, OrgFile, SecretEntry, SecretPlace};

/// From YAML, or JSON.
pub fn parse(text: &str) -> Result<OrgFile> {
    let given = toolbay_document::yaml::parse(text).map_err(|error| anyhow!("{error}"))?;
    ensure!(
        given["toolbay"] == FORMAT,
        "it must start with `toolbay: {FORMAT}`, the version of its format"
    );
    KnownFields::of::<OrgFile>().check(&given.to_string())?;
    check_numbers(&given)?;
    let file: OrgFile = serde_path_to_error::deserialize(&given)?;
    for (install, entry) in file.installs.iter().flatten() {
        for (name, secret) in &entry.secrets {
            ensure!(
                matches!(secret, SecretEntry::Place(_)),
                "installs.{install}.secrets.{name}: {}",
                SecretPlace::EXPECTED
            );
        }
    }
    Ok(file)
}

/// A config is the source's own, so nothing else would notice a number that YAML has split or rounded.
fn check_numbers(value: &Value) -> Result<()> {
    match value {
        Value::Array(items) => items.iter().try_for_each(check_numbers),
        Value::Object(members) => members.iter().try_for_each(|(key, member)| {
            let is_group_of_digits =
                key.len() == 3 && key.bytes().all(|byte| byte.is_ascii_digit());
            ensure!(
                !(is_group_of_digits && member.is_null()),
                "`{key}` is read as a key with no value: write a number without commas"
            );
            check_numbers(member).with_context(|| format!("in `{key}`"))
        }),
        Value::Number(number) if number.is_f64() => {
            let is_past_64_bits = number
                .as_f64()
                .is_some_and(|number| (9e18..1e39).contains(&number.abs()));
            ensure!(
                !is_past_64_bits,
                "a whole number past 64 bits would be rounded: put it in quotes"
            );
            Ok(())
        }
        _ => Ok(()),
    }
}

pub fn to_yaml(file: &OrgFile) -> Result<String> {
    let yaml = serde_saphyr::to_string(file)?;
    ensure!(
        parse(&yaml).is_ok_and(|again| again == *file),
        "some of it cannot be written exactly in YAML: use --json"
    );
    Ok(yaml)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use serde_json::Map;
    use toolbay_model::org_file::InstallEntry;

    use super::*;

    fn refusal(sections: &str) -> String {
        format!(
            "{:#}",
            parse(&format!("toolbay: 1\n{sections}")).unwrap_err()
        )
    }

    #[test]
    fn a_slip_is_named() {
        for (sections, slip) in [
            ("Installs: {}", "Installs"),
            (
                "installs: {plugin/p: {config: {n: 100,000}}}",
                "without commas",
            ),
            (
                "installs: {plugin/p: {config: {n: 12345678901234567890123}}}",
                "in `n`",
            ),
            (
                "policy: {ratelimits: [{calls: 1, seconds: 1}]}",
                "policy.ratelimits",
            ),
            (
                "policy: {budgets: [{calls: 1, Period: day}]}",
                "policy.budgets.Period",
            ),
            (
                "prices: {t: {amount: 0.10, recipient: r}}",
                "prices.t.amount",
            ),
            ("installs: {mcp/a: {}, mcp/a: {}}", "mcp/a"),
            (
                "policy: {budgets: [{calls: 100,000}]}",
                "policy.budgets.000",
            ),
            (
                "installs: {mcp/a: {limits: {timeout: null}}}",
                "limits.timeout",
            ),
        ] {
            let refusal = refusal(sections);
            assert!(refusal.contains(slip), "{refusal}");
        }
    }

    #[test]
    fn one_anchor_can_serve_every_project() {
        let projects: String = (0..150)
            .map(|number| format!("  p{number}: *usual\n"))
            .collect();
        let text =
            format!("toolbay: 1\nactivation:\n  first: &usual {{enabled: [a_tool]}}\n{projects}");
        assert_eq!(parse(&text).unwrap().activation.unwrap().len(), 151);
    }

    #[test]
    fn a_secret_in_the_file_is_refused_without_being_repeated() {
        let refusal = refusal("installs: {mcp/a: {secrets: {secret: hunter2}}}");
        assert!(refusal.contains("env:VARIABLE"), "{refusal}");
        assert!(!refusal.contains("hunter2"), "{refusal}");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_comes_back_from_the_file_in_either_line_ending(text in "(no|1\\.0|007|~|0x1f|[ a:#é'\"\\-\n\r\t]){0,8}") {
            let mut setup = parse("toolbay: 1").expect("it is valid");
            let config = Map::from_iter([("content".to_owned(), text.into())]);
            setup.installs = Some([("skill/s".to_owned(), InstallEntry { config, ..InstallEntry::default() })].into());
            let saved = to_yaml(&setup).expect("it can be written").replace('\n', "\r\n");
            prop_assert_eq!(parse(&saved).expect("it can be read"), setup);
        }
    }
}
