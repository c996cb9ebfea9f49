//! The manual, against the binary and the source: it leaves nothing out, and names nothing that is not there.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use regex::Regex;
use toolbay_harness::{binary, manual, project_path, succeed};

fn whole_manual() -> String {
    manual::pages()
        .iter()
        .map(|page| manual::read(page))
        .collect()
}

/// The first group of each match.
fn found(pattern: &str, text: &str) -> BTreeSet<String> {
    let pattern = Regex::new(pattern).unwrap();
    pattern
        .captures_iter(text)
        .map(|groups| groups[1].to_owned())
        .collect()
}

fn printed_by(arguments: &[&str]) -> String {
    succeed(Command::new(binary()).args(arguments))
}

#[track_caller]
fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "{faults:#?}");
}

/// The help of every command, by its words.
fn commands() -> BTreeMap<String, String> {
    let mut helps = BTreeMap::new();
    let mut waiting = vec![String::new()];
    while let Some(command) = waiting.pop() {
        let help = printed_by(&Vec::from_iter(
            command.split_whitespace().chain(["--help"]),
        ));
        if let Some((_, rest)) = help.split_once("\nCommands:\n") {
            let list = rest.split("\n\n").next().unwrap();
            let names = found(r"(?m)^  ([a-z-]+)", list)
                .into_iter()
                .chain(found(r"\[alias: ([a-z-]+)\]", list));
            waiting.extend(
                names
                    .filter(|name| name != "help")
                    .map(|name| format!("{command} {name}").trim().to_owned()),
            );
        }
        helps.insert(command, help);
    }
    helps
}

#[test]
fn every_command_that_it_shows_exists_with_those_flags() {
    let commands = commands();
    // A sentence or a row of a table may begin with the product's name too.
    let prose = Regex::new(r"(?m)^toolbay .*[.,:]$|^\| toolbay.*").unwrap();
    let mut faults = Vec::new();
    for page in manual::pages() {
        let text = manual::read(&page).replace("\\\n", " ");
        for line in found(
            r"(?m)(?:^|`|\$\(|\| )toolbay ([a-z][^`\n#|)]*)",
            &prose.replace_all(&text, ""),
        ) {
            let own_part = line.split(" -- ").next().unwrap();
            let words: Vec<_> = own_part.split_whitespace().collect();
            let longest = (1..=words.len().min(2))
                .rev()
                .find_map(|count| commands.get(&words[..count].join(" ")));
            let Some(help) = longest else {
                faults.push(format!("{page}: toolbay {line}"));
                continue;
            };
            let flags = found(r"(--[a-z0-9-]+)", help);
            let unknown = found(r" (--[a-z0-9-]+)", own_part)
                .into_iter()
                .filter(|flag| !flags.contains(flag));
            faults.extend(unknown.map(|flag| format!("{page}: {flag} in toolbay {line}")));
        }
    }
    assert_none(faults);
}

#[test]
fn every_command_is_on_the_command_line_s_page() {
    let page = manual::read("docs/command-line.md").replace("```", "");
    let words = found(
        r"([a-z][a-z-]*)",
        &Vec::from_iter(found("`([^`\n]+)`", &page)).join(" "),
    );
    assert_none(
        commands()
            .into_keys()
            .filter(|command| command.split_whitespace().any(|word| !words.contains(word))),
    );
}

#[test]
fn every_setting_is_described() {
    let manual = whole_manual();
    let described = found(r"(--[a-z0-9-]+)", &manual);
    let as_variable =
        |flag: &str| format!("TOOLBAY_{}", flag[2..].to_uppercase().replace('-', "_"));
    let flags = found(r"(?m)^ +(--[a-z0-9-]+)", &printed_by(&["serve", "--help"]));
    assert!(flags.len() > 50);
    assert_none(
        flags
            .into_iter()
            .filter(|flag| !described.contains(flag) && !manual.contains(&as_variable(flag))),
    );
}

#[test]
fn the_table_of_routes_is_the_description_s() {
    let description: serde_json::Value =
        serde_json::from_str(&printed_by(&["routes", "--openapi"])).unwrap();
    let mut table = String::new();
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let role = found(
                "`(.*)`",
                operation["description"].as_str().unwrap_or("`anybody`"),
            )
            .pop_first()
            .unwrap();
            table += &format!("| {} `{path}` | {role} |\n", method.to_uppercase());
        }
    }
    assert!(
        manual::read("docs/routes.md").ends_with(&format!("|---|---|\n{table}")),
        "docs/routes.md must end with:\n{table}"
    );
}

#[test]
fn every_error_code_is_in_the_api_s_page() {
    let codes = found(
        r#"(?m)^    \w+ "([a-z_]+)" \w+ \d+,"#,
        &manual::read("host/model/src/code.rs"),
    );
    assert!(codes.len() > 50);
    let page = manual::read("docs/api.md");
    assert_none(
        codes
            .into_iter()
            .filter(|code| !page.contains(&format!("`{code}`"))),
    );
}

#[test]
fn every_test_that_holds_a_promise_exists() {
    let page = manual::read("docs/security.md");
    let lines = found(r"(?m)^- (`[\w/-]+\.rs`: .*)", &page);
    assert!(lines.len() > 50);
    assert_none(lines.iter().flat_map(|line| {
        let (file, tests) = line.split_once(": ").unwrap();
        let source = manual::read(file.trim_matches('`'));
        found(r"`(\w+)`", tests)
            .into_iter()
            .filter(move |test| !source.contains(&format!("fn {test}(")))
    }));
}

#[test]
fn every_link_leads_somewhere() {
    let anchor_of = |heading: String| {
        heading
            .to_lowercase()
            .replace(
                |letter: char| !(letter.is_alphanumeric() || " -_".contains(letter)),
                "",
            )
            .replace(' ', "-")
    };
    let mut faults = Vec::new();
    for page in manual::pages()
        .into_iter()
        .chain(["CHANGELOG.md".to_owned()])
    {
        for link in found(r"[^\x22]\]\(([^):\s]+)\)", &manual::read(&page)) {
            let (path, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if path.is_empty() {
                page.clone().into()
            } else {
                Path::new(&page).with_file_name(path)
            };
            let target = target.to_str().unwrap();
            let has_anchor = || {
                found(r"(?m)^#+ (.+)", &manual::read(target))
                    .into_iter()
                    .map(anchor_of)
                    .any(|own| own == anchor)
            };
            if !project_path(target).exists() || !(anchor.is_empty() || has_anchor()) {
                faults.push(format!("{page}: {link}"));
            }
        }
    }
    assert_none(faults);
}

#[test]
fn every_page_is_in_the_contents() {
    let contents = manual::read("docs/README.md");
    let pages = manual::pages()
        .into_iter()
        .filter(|page| !page.ends_with("README.md"));
    assert_none(pages.filter(|page| !contents.contains(&format!("]({})", &page["docs/".len()..]))));
}
