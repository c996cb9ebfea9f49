//! Reading a file that a person has written.

use std::path::Path;

use anyhow::{Context, Result};
use toolbay_model::text;

/// Takes UTF-8, or UTF-16 with a byte order mark. The error names the file.
pub fn read_text_file(path: &Path) -> Result<String> {
    let failure = || format!("cannot read {}", path.display());
    let bytes = std::fs::read(path).with_context(failure)?;
    Ok(text::decode(&bytes).with_context(failure)?.into_owned())
}
