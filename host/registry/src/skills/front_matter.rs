//! The YAML between a first line of `---` and the next such line.

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolbay_model::{Code, Result, excerpt, text};

const MAX_BYTES: usize = 64 * 1024;

pub(super) struct Split<T> {
    pub declared: T,
    /// False when it could be read only with quotes added.
    pub is_valid_yaml: bool,
}

pub(super) fn split<T: DeserializeOwned + Default>(content: &str) -> Result<Split<T>> {
    let refuse = |cause: &str| {
        Code::InvalidRequest.because(format!(
            "the content's front matter {cause}. Mend it, or give `name` and `description` beside it"
        ))
    };

    let content = text::without_bom(content);
    let Some((_, rest)) = content
        .trim_start()
        .split_once('\n')
        .filter(|(first, _)| is_fence(first))
    else {
        return Ok(Split {
            declared: T::default(),
            is_valid_yaml: true,
        });
    };
    let length = rest
        .split_inclusive('\n')
        .take_while(|line| !is_fence(line))
        .map(str::len)
        .sum();
    let (yaml, from_fence) = rest.split_at(length);
    if from_fence.is_empty() {
        return Err(refuse("has no closing `---` line"));
    }
    if yaml.len() > MAX_BYTES {
        return Err(refuse("is over the limit of 64 KiB"));
    }
    let strict = parse(yaml);
    let is_valid_yaml = strict.is_ok();
    let declared = strict
        .or_else(|error| parse(&with_quotes(yaml)).map_err(|_| error))
        .map_err(|error| {
            refuse(&format!(
                "is not valid YAML: {}",
                excerpt(&error.to_string(), 300)
            ))
        })?;
    Ok(Split {
        declared,
        is_valid_yaml,
    })
}

/// What follows the front matter, whether or not that can be read.
pub(super) fn body_of(content: &str) -> &str {
    let content = text::without_bom(content);
    let mut lines = content.trim_start().split_inclusive('\n');

    if !lines.next().is_some_and(is_fence) || !lines.any(is_fence) {
        return content;
    }
    &content[content.len() - lines.map(str::len).sum::<usize>()..]
}

fn parse<T: DeserializeOwned + Default>(yaml: &str) -> Result<T, serde_saphyr::Error> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    // The leading line break stands for the fence, so that an error's line number is the file's.
    serde_saphyr::from_str_with_options::<Option<T>>(&format!("\n{yaml}"), options)
        .map(Option::unwrap_or_default)
}

/// Agents read `description: Use for: minutes` as its author meant it, although YAML does not.
fn with_quotes(yaml: &str) -> String {
    let quote = |line: &str| match line.split_once(": ") {
        Some((key, value))
            if !key.starts_with([' ', '#', '-'])
                && parse::<Value>(line).is_err()
                && !value.trim_start().starts_with(['"', '\''])
                && value.contains([':', ']', '`', '@']) =>
        {
            format!("{key}: {}\n", Value::from(value.trim()))
        }
        _ => format!("{line}\n"),
    };
    yaml.lines().map(quote).collect()
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}
