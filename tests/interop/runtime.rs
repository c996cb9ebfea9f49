//! The JavaScript runtime beside Node.
//!
//! Each line of the lists in `runtime` is an expression, which must give the same value on both or throw
//! the same kind of error. One that ends in `// lacks` must throw, naming what is not supported, and one
//! that ends in `// differs:` and a reason must differ.

mod generated;

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use axum::http::{HeaderValue, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use serde::Deserialize;
use serde_json::json;
use toolbay_harness::mock::{Mock, Seen, in_pieces};
use toolbay_harness::{Toolbay, project_path};

const LISTS: [&str; 4] = [
    include_str!("runtime/fetch.txt"),
    include_str!("runtime/intl.txt"),
    include_str!("runtime/language.txt"),
    include_str!("runtime/web.txt"),
];

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Outcome {
    Value { value: String },
    Error { threw: String, message: String },
}

struct Comparison {
    expression: String,
    ours: Outcome,
    node: Outcome,
}

impl Comparison {
    fn is_same(&self) -> bool {
        match (&self.ours, &self.node) {
            (Outcome::Value { value: ours }, Outcome::Value { value: node }) => ours == node,
            (Outcome::Error { threw: ours, .. }, Outcome::Error { threw: node, .. }) => {
                ours == node
            }
            _ => false,
        }
    }

    fn throws_by_name(&self) -> bool {
        let Outcome::Error { threw, message } = &self.ours else {
            return false;
        };
        let mut words = message.split(|character: char| !character.is_alphanumeric());
        let is_named = words.any(|word| word.len() > 1 && self.expression.contains(word));
        is_named && matches!(threw.as_str(), "NotSupportedError" | "ReferenceError")
    }

    fn report(&self) -> String {
        format!(
            "{}\n  ours: {:?}\n  Node: {:?}",
            self.expression, self.ours, self.node
        )
    }
}

async fn answer(request: Seen) -> Response {
    match request.path() {
        "/moved" => Redirect::to("/echo").into_response(),
        "/never" => std::future::pending().await,
        "/missing" => StatusCode::NOT_FOUND.into_response(),
        "/empty" => StatusCode::NO_CONTENT.into_response(),
        "/pieces" => {
            let pieces = "aé🦀".bytes().map(|byte| vec![byte]);
            in_pieces("text/plain", pieces, Duration::from_millis(5))
        }
        "/accented" => {
            let name = HeaderValue::from_bytes(b"caf\xe9 caf\xc3\xa9").unwrap();
            let cookies = AppendHeaders([("set-cookie", "a=1"), ("set-cookie", "b=2")]);
            ([("x-name", name)], cookies, "").into_response()
        }
        _ => {
            let header = |name| request.headers.get(name).map(|value| format!("{value:?}"));
            let headers = ["content-type", "x-key", "pairs", "cache-control"].map(header);
            let line = format!("{} {}", request.method, request.target);
            axum::Json(json!([line, headers, request.body])).into_response()
        }
    }
}

fn run_on_node(expressions: &[String], base: &str) -> Vec<Outcome> {
    let mut node = Command::new("node")
        .arg(project_path("tests/interop/runtime/node.js"))
        .arg(base)
        .envs([("TZ", "UTC"), ("LC_ALL", "en_US.UTF-8")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let input = serde_json::to_vec(expressions).unwrap();
    node.stdin.take().unwrap().write_all(&input).unwrap();
    serde_json::from_slice(&node.wait_with_output().unwrap().stdout).unwrap()
}

async fn compare(expressions: Vec<String>) -> Vec<Comparison> {
    let server = Mock::start(answer);
    let host = Toolbay::start();
    let request = json!({ "name": "js", "allow": [server.url] });
    host.build_and_activate(include_str!("runtime/plugin.js"), request)
        .await;
    let on_node = {
        let expressions = expressions.clone();
        let base = server.url.clone();
        tokio::task::spawn_blocking(move || run_on_node(&expressions, &base))
    };
    let mut comparisons = Vec::new();
    for (expression, node) in expressions.into_iter().zip(on_node.await.unwrap()) {
        let arguments = json!({ "expression": expression, "base": server.url });
        let answer = host.call("js_run", arguments).await;
        let ours = match answer.status {
            200 => serde_json::from_value(answer.result()).unwrap(),
            _ => Outcome::Value { value: answer.text },
        };
        comparisons.push(Comparison {
            expression,
            ours,
            node,
        });
    }
    comparisons
}

#[track_caller]
fn assert_none<'a>(wrong: impl Iterator<Item = &'a Comparison>) {
    let reports: Vec<_> = wrong.map(Comparison::report).collect();
    assert!(
        reports.is_empty(),
        "{} are wrong:\n{}",
        reports.len(),
        reports.join("\n")
    );
}

#[tokio::test]
async fn each_listed_expression_gives_what_its_list_says() {
    let lines = LISTS.iter().flat_map(|list| list.lines());
    let (expressions, remarks): (Vec<_>, Vec<_>) = lines
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split_once(" // ").unwrap_or((line, "")))
        .map(|(expression, remark)| (expression.to_owned(), remark))
        .unzip();
    let comparisons = compare(expressions).await;
    let is_wrong = |comparison: &Comparison, remark: &str| match remark {
        "" => !comparison.is_same(),
        "lacks" => !comparison.throws_by_name(),
        _ => !remark.starts_with("differs: ") || comparison.is_same(),
    };
    let judged = comparisons.iter().zip(&remarks);
    assert_none(
        judged
            .filter(|(comparison, remark)| is_wrong(comparison, remark))
            .map(|(comparison, _)| comparison),
    );
    let same = comparisons
        .iter()
        .filter(|comparison| comparison.is_same())
        .count();
    println!("{same} of {} expressions are the same", comparisons.len());
    assert!(same >= 300);
}

/// Most must be the same, or a runtime that always threw would pass.
async fn assert_same_or_thrown_by_name(what: &str, expressions: Vec<String>) {
    let comparisons = compare(expressions).await;
    let different = || {
        comparisons
            .iter()
            .filter(|comparison| !comparison.is_same())
    };
    assert_none(different().filter(|comparison| !comparison.throws_by_name()));
    let thrown = different().count();
    println!(
        "{what}: {thrown} of {} throw by name, and the rest are the same",
        comparisons.len()
    );
    assert!(thrown * 4 < comparisons.len());
}

#[tokio::test]
async fn random_json_is_read_and_written_as_on_node() {
    assert_same_or_thrown_by_name("JSON", generated::json(300)).await;
}

#[tokio::test]
async fn random_dates_are_formatted_as_on_node() {
    assert_same_or_thrown_by_name("dates", generated::dates(400)).await;
}

#[tokio::test]
async fn random_numbers_and_words_are_formatted_as_on_node() {
    assert_same_or_thrown_by_name("numbers and words", generated::numbers_and_words(400)).await;
}
