//! `${NAME}` in an org file that declares `variables`, so that one file serves several hosts.
//!
//! A value goes into the parsed file, so it can never change the file's structure.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use toolbay_model::UnknownName;

/// What people have written as code or as prose, in which `${` has meanings of its own.
const LEFT_ALONE_IN_AN_INSTALL: [&str; 2] = ["files", "component"];
const LEFT_ALONE_IN_A_CONFIG: [&str; 4] = ["source", "document", "instructions", "inputSchema"];

/// Each variable's value. A text from the command line takes the type of a default that is a number or a boolean.
struct Variables(Map<String, Value>);

/// Takes the section `variables` out of the file, and puts the values in.
pub fn fill_in(file: &mut Value, given: Map<String, Value>) -> Result<()> {
    let Some(declared) = file
        .as_object_mut()
        .and_then(|file| file.shift_remove("variables"))
    else {
        ensure!(
            given.is_empty(),
            "it has no section `variables`, so it takes no values"
        );
        return Ok(());
    };
    let Value::Object(declared) = declared else {
        bail!("`variables` must map each name to its default, or to nothing if it has none");
    };
    Variables::new(declared, given)?.fill(file, &mut Vec::new())
}

impl Variables {
    fn new(mut values: Map<String, Value>, given: Map<String, Value>) -> Result<Self> {
        for (name, value) in given {
            let Some(default) = values.get(&name) else {
                bail!(
                    "among its `variables`, {}",
                    UnknownName::among(&name, values.keys())
                );
            };
            let value = match (default, value) {
                (Value::Number(_), Value::String(text)) => {
                    Value::Number(text.parse().with_context(|| {
                        format!("the variable `{name}` must be a number, as its default is")
                    })?)
                }
                (Value::Bool(_), Value::String(text)) => Value::Bool(
                    text.parse()
                        .with_context(|| format!("the variable `{name}` must be true or false"))?,
                ),
                (Value::String(_), value) if !value.is_string() => {
                    bail!(
                        "the variable `{name}` is text, as its default is: put its value in quotes"
                    )
                }
                (_, value) => value,
            };
            values.insert(name, value);
        }
        for (name, value) in &values {
            let is_plain = name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            ensure!(
                is_plain && !name.is_empty(),
                "the name of the variable {name:?} may have only letters, digits and _"
            );
            ensure!(
                !value.is_null(),
                "the variable `{name}` has no value: give it with --var {name}=VALUE or --var-file"
            );
        }
        Ok(Self(values))
    }

    fn fill(&self, value: &mut Value, path: &mut Vec<String>) -> Result<()> {
        let place = |path: &[String]| format!("in `{}`", path.join("."));
        match value {
            _ if is_left_alone(path) => {}
            Value::String(text) => *value = self.value_of(text).with_context(|| place(path))?,
            Value::Array(items) => {
                for item in items {
                    self.fill(item, path)?;
                }
            }
            Value::Object(members) => {
                for (key, mut member) in std::mem::take(members) {
                    let key = self.text_of(&key).with_context(|| place(path))?;
                    path.push(key.clone());
                    self.fill(&mut member, path)?;
                    ensure!(
                        members.insert(key, member).is_none(),
                        "`{}` is there twice, once the variables are in",
                        path.join(".")
                    );
                    path.pop();
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A variable that stands alone keeps its type.
    fn value_of(&self, text: &str) -> Result<Value> {
        let alone = text
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'));
        match alone.and_then(|name| self.0.get(name)) {
            Some(value) => Ok(value.clone()),
            None => self.text_of(text).map(Value::String),
        }
    }

    fn text_of(&self, mut rest: &str) -> Result<String> {
        let mut text = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                text.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (name, after) = after
                .split_once('}')
                .context("a `${` has no `}`: write `$${` for those two characters")?;
            text.push_str(before);
            match self.0.get(name) {
                Some(Value::String(value)) => text.push_str(value),
                Some(Value::Array(_) | Value::Object(_)) => {
                    bail!("the variable `{name}` is a list or a map, so it must stand alone")
                }
                // YAML has read 1.10 as 1.1.
                Some(value) if value.is_f64() => {
                    bail!("the variable `{name}` goes into a text, so put its value in quotes")
                }
                Some(value) => text.push_str(&value.to_string()),
                None => bail!("the variable {}", UnknownName::among(name, self.0.keys())),
            }
            rest = after;
        }
        Ok(text + rest)
    }
}

fn is_left_alone(path: &[String]) -> bool {
    match Vec::from_iter(path.iter().map(String::as_str))[..] {
        ["installs", install, "config"] => install.starts_with("skill/"),
        ["installs", _, "config", .., "description"] => true,
        ["installs", _, "config", field] => LEFT_ALONE_IN_A_CONFIG.contains(&field),
        ["installs", _, field] => LEFT_ALONE_IN_AN_INSTALL.contains(&field),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn filled(mut file: Value, given: Value) -> Result<Value> {
        fill_in(&mut file, serde_json::from_value(given).unwrap())?;
        Ok(file)
    }

    #[test]
    fn a_variable_that_stands_alone_keeps_its_type() {
        let file = json!({ "variables": { "CALLS": 10, "ID": null }, "a": ["${CALLS}", "${CALLS}s", "${ID}"] });
        let file = filled(file, json!({ "CALLS": "500", "ID": "007" })).unwrap();
        assert_eq!(file, json!({ "a": [500, "500s", "007"] }));
    }

    #[test]
    fn a_slip_is_named() {
        for (file, given, slip) in [
            (
                json!({ "variables": { "HOST": null } }),
                json!({}),
                "--var HOST=",
            ),
            (
                json!({ "variables": { "HOST": "h" } }),
                json!({ "HOSTS": "h" }),
                "`HOST`",
            ),
            (
                json!({ "variables": { "HOST": "h" }, "a": { "b": "${host}" } }),
                json!({}),
                "in `a.b`",
            ),
            (
                json!({ "variables": { "HOST": "h" }, "a": "${HOST" }),
                json!({}),
                "has no `}`",
            ),
            (
                json!({ "variables": { "A": "x" }, "x": 1, "${A}": 2 }),
                json!({}),
                "twice",
            ),
            (
                json!({ "variables": { "N": 1 } }),
                json!({ "N": "1,000" }),
                "must be a number",
            ),
            (
                json!({ "variables": { "V": "1.0" } }),
                json!({ "V": 31 }),
                "in quotes",
            ),
            (
                json!({ "variables": { "V": 1.10 }, "a": "v${V}" }),
                json!({}),
                "in quotes",
            ),
            (json!({}), json!({ "HOST": "h" }), "no section"),
        ] {
            let refusal = format!("{:#}", filled(file, given).unwrap_err());
            assert!(refusal.contains(slip), "{refusal}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_value_goes_in_as_it_is(value in "[$A{}\":\n]{0,10}") {
            let file = json!({ "variables": { "A": null }, "a": "<${A}>" });
            prop_assert_eq!(filled(file, json!({ "A": value })).unwrap(), json!({ "a": format!("<{value}>") }));
        }

        #[test]
        fn any_text_can_be_escaped(text in "[$A{}]{0,10}") {
            let file = json!({ "variables": { "A": "x" }, "a": text.replace("${", "$${") });
            prop_assert_eq!(filled(file, json!({})).unwrap(), json!({ "a": text }));
        }
    }
}
