//! Tables for a spreadsheet.

use ::csv::{QuoteStyle, Writer, WriterBuilder};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use toolbay_model::{Error, Result};

pub fn writer() -> Writer<Vec<u8>> {
    WriterBuilder::new()
        .quote_style(QuoteStyle::NonNumeric)
        .from_writer(Vec::new())
}

pub fn reply(file_name: &str, table: anyhow::Result<Vec<u8>>) -> Result<Response> {
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename={file_name}"),
        ),
    ];
    Ok((headers, table.map_err(Error::internal)?).into_response())
}

/// A spreadsheet would run a cell that starts like a formula, and make a number or a date of `007` or `1-2`.
pub fn text_cell(name: &str) -> String {
    if name.starts_with(char::is_alphabetic) {
        name.to_owned()
    } else {
        format!("'{name}")
    }
}
