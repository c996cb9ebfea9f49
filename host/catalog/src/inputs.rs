//! What a remote or a package needs from whoever enables it, and the config and secrets that come of the answers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Serialize;
use toolbay_model::catalog::{Declared, Package, Remote};
use toolbay_model::{Code, Result, Secret, SecretName, excerpt};

pub(super) static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{([A-Za-z_][A-Za-z0-9_.-]{0,99})\}").expect("it is a valid pattern")
});

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Input {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub required: bool,
    pub secret: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
}

pub fn inputs_of(remote: &Remote) -> Vec<Input> {
    Template::new(remote, None).inputs.into_values().collect()
}

pub fn inputs_of_package(package: &Package) -> Vec<Input> {
    Template::of_package(package).inputs.into_values().collect()
}

/// A remote or a package in which every `{name}` is an input.
#[derive(Default)]
pub struct Template {
    url: String,
    /// A remote's headers, or a package's variables.
    named: Vec<(String, String)>,
    /// Each with the flag that goes before it.
    arguments: Vec<(Option<String>, String)>,
    inputs: IndexMap<String, Input>,
}

#[derive(Default)]
pub struct Given {
    pub values: BTreeMap<String, Secret>,
    /// The secrets that an earlier enabling stored.
    pub stored: BTreeSet<String>,
}

/// A secret is still a `{name}` in it.
#[derive(Debug)]
pub struct Filled {
    pub url: String,
    /// A remote's headers, or a package's variables.
    pub named: BTreeMap<String, String>,
    pub arguments: Vec<String>,
    /// `None` for one that is stored already.
    pub secrets: BTreeMap<SecretName, Option<Secret>>,
}

/// Publishers often forget `isSecret`, and what is not secret is shown to every member.
fn sounds_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["auth", "key", "token", "secret", "password", "cookie"]
        .iter()
        .any(|word| name.contains(word))
}

impl Template {
    /// Without the header that `replaced` names.
    pub fn new(remote: &Remote, replaced: Option<&str>) -> Self {
        let mut template = Self::default();
        let query_start = remote.url.find('?').unwrap_or(remote.url.len());
        let (place, query) = remote.url.split_at(query_start);
        let needed = Declared {
            is_required: true,
            ..Declared::default()
        };
        template.url = template.adopt(place, &remote.variables, &needed, false)
            + &template.adopt(query, &remote.variables, &needed, true);
        for header in &remote.headers {
            let is_replaced = replaced.is_some_and(|name| name.eq_ignore_ascii_case(&header.name));
            if is_replaced || header.name.is_empty() || toolbay_egress::is_host_owned(&header.name)
            {
                continue;
            }
            let value = template.value_of(&header.name, header);
            template.named.push((header.name.clone(), value));
        }
        template
    }

    pub fn of_package(package: &Package) -> Self {
        let mut template = Self::default();
        for variable in package
            .environment
            .iter()
            .filter(|variable| !variable.name.is_empty())
        {
            let value = template.value_of(&variable.name, variable);
            template.named.push((variable.name.clone(), value));
        }
        for (index, argument) in package.arguments.iter().enumerate() {
            let declared = &argument.declared;
            let own_name = argument
                .value_hint
                .as_deref()
                .filter(|_| declared.name.is_empty())
                .unwrap_or(declared.name.trim_start_matches('-'));
            let is_usable = VARIABLE
                .find(&format!("{{{own_name}}}"))
                .is_some_and(|found| found.len() == own_name.len() + 2);
            let input = if is_usable {
                own_name.to_owned()
            } else {
                format!("argument{}", index + 1)
            };
            let flag = match declared.name.as_str() {
                _ if argument.kind != "named" => None,
                name if name.starts_with('-') => Some(name.to_owned()),
                name => Some(format!("--{name}")),
            };
            let value = template.value_of(&input, declared);
            template.arguments.push((flag, value));
        }
        template
    }

    /// One that its publisher gave no value is itself the input `name`.
    fn value_of(&mut self, name: &str, declared: &Declared) -> String {
        if let Some(value) = declared.value.as_deref().filter(|value| !value.is_empty()) {
            return self.adopt(value, &declared.variables, declared, true);
        }
        self.ask_for(
            name,
            declared,
            declared.is_required,
            declared.is_secret || sounds_secret(name),
        );
        format!("{{{name}}}")
    }

    /// Puts in the variables that the publisher set, and asks for the others. Many are declared nowhere.
    fn adopt(
        &mut self,
        text: &str,
        variables: &BTreeMap<String, Declared>,
        owner: &Declared,
        may_hide: bool,
    ) -> String {
        let replace = |found: &Captures| {
            let name = &found[1];
            match variables.get(name) {
                Some(Declared {
                    value: Some(value), ..
                }) => return value.clone(),
                Some(variable) => {
                    let secret =
                        variable.is_secret || owner.is_secret || (may_hide && sounds_secret(name));
                    self.ask_for(
                        name,
                        variable,
                        variable.is_required || owner.is_required,
                        secret,
                    );
                }
                None => {
                    let undeclared = Declared {
                        description: owner.description.clone(),
                        ..Declared::default()
                    };
                    self.ask_for(name, &undeclared, true, may_hide);
                }
            }
            found[0].to_owned()
        };
        VARIABLE.replace_all(text, replace).into_owned()
    }

    fn ask_for(&mut self, name: &str, declared: &Declared, required: bool, secret: bool) {
        let input = self.inputs.entry(name.to_owned()).or_insert_with(|| Input {
            name: name.to_owned(),
            description: declared.description.clone(),
            required: false,
            secret: false,
            default: declared
                .default
                .clone()
                .filter(|default| !default.is_empty()),
            choices: declared.choices.clone(),
        });
        input.required |= required && input.default.is_none();
        input.secret |= secret;
    }

    /// The input that a request's plain `secret` is meant for. A whole `Authorization` header is not one, as a
    /// plain secret goes there as a bearer token.
    pub fn only_open_secret(&self, given: &Given) -> Option<String> {
        let is_given = |input: &Input| {
            given
                .values
                .keys()
                .any(|name| name.eq_ignore_ascii_case(&input.name))
        };
        let open: Vec<_> = self
            .inputs
            .values()
            .filter(|input| input.required && input.secret && !is_given(input))
            .collect();
        let [only] = open[..] else { return None };
        (!only.name.eq_ignore_ascii_case("authorization")).then(|| only.name.clone())
    }

    pub fn fill(&self, given: Given) -> Result<Filled> {
        let mut answers = BTreeMap::new();
        for (name, value) in given
            .values
            .into_iter()
            .filter(|(_, value)| !value.expose().is_empty())
        {
            answers.insert(self.accept(&name, value.expose())?, value);
        }
        let mut texts = BTreeMap::new();
        let mut secrets = BTreeMap::new();
        let mut missing = Vec::new();
        for (name, input) in &self.inputs {
            match (answers.remove(name.as_str()), &input.default) {
                (answer, _)
                    if input.secret && (answer.is_some() || given.stored.contains(name)) =>
                {
                    secrets.insert(SecretName::parse(name)?, answer);
                    texts.insert(name.as_str(), None);
                }
                (Some(answer), _) => {
                    texts.insert(name.as_str(), Some(answer.expose().to_owned()));
                }
                (None, Some(default)) => {
                    texts.insert(name.as_str(), Some(default.clone()));
                }
                (None, None) if input.required => missing.push(name.clone()),
                (None, None) => {}
            }
        }
        let url = self.fill_url(&texts);
        if !missing.is_empty() {
            let detail = format!(
                "this server needs `{}`: give it under `inputs`",
                missing.join("`, `")
            );
            let mut error = Code::MissingInput.because(detail);
            error.extra.missing = Some(missing);
            return Err(error);
        }
        let filled = |value: &String| {
            let is_answered = |found: Captures| texts.contains_key(&found[1]);
            let fill = |found: &Captures| {
                texts[&found[1]]
                    .clone()
                    .unwrap_or_else(|| found[0].to_owned())
            };
            let is_whole = VARIABLE.captures_iter(value).all(is_answered);
            is_whole.then(|| VARIABLE.replace_all(value, fill).into_owned())
        };
        let named = self
            .named
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), filled(value)?)));
        let arguments = self
            .arguments
            .iter()
            .filter_map(|(flag, value)| Some(flag.clone().into_iter().chain([filled(value)?])));
        Ok(Filled {
            url: url?,
            named: named.collect(),
            arguments: arguments.flatten().collect(),
            secrets,
        })
    }

    /// Gives the input's own spelling of the name.
    fn accept(&self, name: &str, value: &str) -> Result<&str> {
        let refuse = |detail: String| Err(Code::InvalidRequest.because(detail));
        let found = self.inputs.get(name).or_else(|| {
            self.inputs
                .values()
                .find(|input| input.name.eq_ignore_ascii_case(name))
        });
        let Some(Input { name, choices, .. }) = found else {
            let known: Vec<_> = self.inputs.keys().collect();
            return refuse(format!(
                "this server has no input {:?}: it has {known:?}",
                excerpt(name, 100)
            ));
        };
        if value.contains(char::is_control) {
            return refuse(format!(
                "the input `{name}` holds a line break or a control character"
            ));
        }
        // Publishers list the choices of a comma-separated header one by one.
        if !choices.is_empty()
            && !value
                .split(',')
                .all(|part| choices.iter().any(|choice| choice == part.trim()))
        {
            return refuse(format!("the input `{name}` must be one of {choices:?}"));
        }
        Ok(name)
    }

    /// A value stays within its own part of the URL.
    fn fill_url(&self, texts: &BTreeMap<&str, Option<String>>) -> Result<String> {
        let mut url = String::new();
        let mut copied = 0;
        for found in VARIABLE.captures_iter(&self.url) {
            let span = found.get_match().range();
            let name = &found[1];
            url += &self.url[copied..span.start];
            copied = span.end;
            let in_query = url.contains('?');
            let in_host = !in_query && url.matches('/').count() == 2;
            let is_secret = self.inputs.get(name).is_some_and(|input| input.secret);
            if is_secret && in_host {
                return Err(Code::NotEnableable.because(format!(
                    "this server wants the secret `{name}` in its URL's host, where it cannot be kept secret"
                )));
            }
            let is_of_host =
                |letter: char| letter.is_ascii_alphanumeric() || "-.:".contains(letter);
            match texts.get(name).and_then(Option::as_deref) {
                None => url += &found[0],
                Some(text) if in_host && text.chars().all(is_of_host) => url += text,
                Some(text) if !in_host && !matches!(text, "." | "..") => {
                    url.extend(utf8_percent_encode(text, ESCAPED))
                }
                Some(_) => {
                    return Err(Code::InvalidRequest.because(format!(
                        "the input `{name}` does not fit its place in {}",
                        self.url
                    )));
                }
            }
        }
        Ok(url + &self.url[copied..])
    }
}
