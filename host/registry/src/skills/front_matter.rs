//! The YAML between a first line of `---` and the next such line.

use serde::de::DeserializeOwned;
use toolbay_model::{Code, Result, excerpt, text};

const MAX_BYTES: usize = 64 * 1024;

/// Gives what it declares, and the text after it.
pub(super) fn split<T: DeserializeOwned + Default>(content: &str) -> Result<(T, &str)> {
    let refuse = |cause: &str| {
        Code::InvalidRequest
            .because(format!("the content's front matter {cause}. Mend it, or give `name` and `description` beside it"))
    };
    let is_fence = |line: &str| line.trim_end() == "---";
    let content = text::without_bom(content);
    let Some((_, rest)) = content
        .trim_start()
        .split_once('\n')
        .filter(|(first, _)| is_fence(first))
    else {
        return Ok((T::default(), content));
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
    // The leading line break stands for the fence, so that an error's line number is the file's.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let declared: Option<T> = serde_saphyr::from_str_with_options(&format!("\n{yaml}"), options)
        .map_err(|error| {
            refuse(&format!(
                "is not valid YAML: {}",
                excerpt(&error.to_string(), 300)
            ))
        })?;
    Ok((
        declared.unwrap_or_default(),
        from_fence.split_once('\n').map_or("", |(_, body)| body),
    ))
}
