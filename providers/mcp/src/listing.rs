//! Asks a server for all that it offers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use toolbay_sdk::{Failure, Item, Listing, RawValue, Result, Tool, Value, state};

use crate::client::Client;
use crate::message::{self, Params};
use crate::{Binding, headers};

/// Far above any real server, and low enough to stop one that pages for ever.
const MAX_PAGES: usize = 10_000;
/// Some servers list every file of a disk. The rest can still be read through a template or a link.
const MAX_ITEMS: usize = 1000;

/// Three lists that never answer still leave time for the tools.
const PATIENCE_FOR_ITEMS: Duration = Duration::from_secs(8);

/// One of MCP's lists.
struct List {
    method: &'static str,
    member: &'static str,
    limit: usize,
    patience: Option<Duration>,
}

const TOOLS: List = List {
    method: "tools/list",
    member: "tools",
    limit: usize::MAX,
    patience: None,
};
const PROMPTS: List = List {
    method: "prompts/list",
    member: "prompts",
    limit: MAX_ITEMS,
    patience: Some(PATIENCE_FOR_ITEMS),
};
const RESOURCES: List = List {
    method: "resources/list",
    member: "resources",
    limit: MAX_ITEMS,
    patience: Some(PATIENCE_FOR_ITEMS),
};
const TEMPLATES: List = List {
    method: "resources/templates/list",
    member: "resourceTemplates",
    limit: MAX_ITEMS,
    patience: Some(PATIENCE_FOR_ITEMS),
};

struct Page {
    rows: Vec<Box<RawValue>>,
    next_cursor: Option<String>,
}

pub fn list(client: &mut Client) -> Result<Listing> {
    client.greet_again_if_outdated()?;
    let offers = client.offers().unwrap_or_default();
    let mut listing = Listing::default();
    let tools = match all_pages(client, &TOOLS) {
        // It is asked all the same, as some servers forget to declare theirs.
        Err(failure) if !offers.tools && failure.code == "upstream_error" => Vec::new(),
        tools => tools?,
    };
    for definition in tools {
        add_tool(&mut listing, definition, client.is_modern())?;
    }
    if offers.prompts {
        for prompt in items(client, &PROMPTS, &mut listing)?.unwrap_or_default() {
            listing.push_prompt(Item::new(&prompt)?);
        }
    }
    if offers.resources {
        listing.reads_resources();
        let resources = items(client, &RESOURCES, &mut listing)?;
        // A template would open the resources that could not be listed, whatever their own rules say.
        let templates = match resources {
            Some(_) => items(client, &TEMPLATES, &mut listing)?,
            None => None,
        };
        for resource in resources.unwrap_or_default() {
            listing.push_resource(Item::new(&resource)?);
        }
        for template in templates.unwrap_or_default() {
            let uri_template = serde_json::from_str::<Value>(template.get())?["uriTemplate"]
                .as_str()
                .map(str::to_owned);
            listing.push_template(Item::new(&template)?.binding(&Binding {
                uri_template,
                ..Binding::default()
            })?);
        }
    }
    if let Some(instructions) = client.instructions() {
        listing.set_instructions(instructions);
    }
    Ok(listing)
}

/// `None` when the list has failed, which does not keep the server's tools from being listed. But the failure of one that
/// has worked fails the listing, so that the host keeps the last good one.
fn items(
    client: &mut Client,
    list: &List,
    listing: &mut Listing,
) -> Result<Option<Vec<Box<RawValue>>>> {
    let key = format!("listed/{}", list.member);
    let has_worked =
        state::get::<String>(&key)?.is_some_and(|url| url.value == client.written_url());
    let mut rows = match all_pages(client, list) {
        Ok(rows) => rows,
        Err(failure) if message::error_behind(&failure)["code"] == message::METHOD_NOT_FOUND => {
            Vec::new()
        }
        Err(failure) if failure.code == "cancelled" => return Err(failure),
        Err(mut failure) => {
            failure.message = format!("its {} failed: {}", list.method, failure.message);
            if has_worked && failure.code != "upstream_refused" {
                return Err(failure);
            }
            listing.note(failure.message);
            return Ok(None);
        }
    };
    if !has_worked && !rows.is_empty() {
        state::set(&key, &client.written_url())?;
    }
    if rows.len() > list.limit {
        rows.truncate(list.limit);
        listing.note(format!(
            "only the first {} of its {} are listed",
            list.limit, list.member
        ));
    }
    Ok(Some(rows))
}

/// Some servers end their list with an empty cursor, or with the one that they were given.
fn all_pages(client: &mut Client, list: &List) -> Result<Vec<Box<RawValue>>> {
    let mut rows = Vec::new();
    let mut seen = BTreeSet::new();
    let mut cursors = BTreeSet::new();
    let mut cursor: Option<String> = None;
    let mut may_be_past_the_end = false;
    for _ in 0..MAX_PAGES {
        let page = match request_page(client, list, cursor.as_deref()) {
            Err(failure)
                if may_be_past_the_end
                    && message::error_behind(&failure)["code"] == message::INVALID_PARAMS =>
            {
                return Ok(rows);
            }
            page => page?,
        };
        let has_news = page.rows.iter().any(|row| !seen.contains(row.get()));
        let has_rows = !page.rows.is_empty();
        let repeats_cursor = page.next_cursor == cursor;
        let looks_like_the_end = if may_be_past_the_end {
            has_rows || repeats_cursor
        } else {
            has_rows && repeats_cursor
        };
        if looks_like_the_end && !has_news {
            return Ok(rows);
        }
        seen.extend(page.rows.iter().map(|row| row.get().to_owned()));
        rows.extend(page.rows);
        let Some(next) = page.next_cursor.filter(|_| rows.len() <= list.limit) else {
            return Ok(rows);
        };
        may_be_past_the_end = !cursors.insert(next.clone()) || next.is_empty();
        cursor = Some(next);
    }
    Err(Failure::upstream(format!(
        "the server's list of {} is longer than the limit of {MAX_PAGES} pages",
        list.member
    )))
}

fn request_page(client: &mut Client, list: &List, cursor: Option<&str>) -> Result<Page> {
    let result = client.request(
        list.method,
        &Params {
            cursor,
            idle_limit: list.patience,
            ..Params::default()
        },
    )?;
    let read = || {
        let members: BTreeMap<String, &RawValue> = serde_json::from_str(&result)?;
        let member = |name| members.get(name).map_or("null", |value| value.get());
        serde_json::Result::Ok(Page {
            rows: serde_json::from_str(member(list.member))?,
            next_cursor: serde_json::from_str(member("nextCursor"))?,
        })
    };
    read().map_err(|error| {
        Failure::upstream(format!(
            "the server's list of {} is malformed: {error}",
            list.member
        ))
    })
}

/// Whether the definition is well formed is the host's to judge, as for any source.
fn add_tool(listing: &mut Listing, definition: Box<RawValue>, modern: bool) -> Result<()> {
    let parsed: Value = serde_json::from_str(definition.get()).unwrap_or_default();
    let mirrored = match headers::mirrored_parameters(&parsed["inputSchema"]) {
        Ok(mirrored) => mirrored,
        Err(_) if !modern => Vec::new(),
        Err(reason) => {
            listing.withhold(parsed["name"].as_str().unwrap_or_default(), &reason);
            return Ok(());
        }
    };
    let needs_task = !modern && parsed["execution"]["taskSupport"] == "required";
    listing.push(Tool::verbatim(definition).binding(&Binding {
        mirrored,
        needs_task,
        ..Binding::default()
    })?);
    Ok(())
}
