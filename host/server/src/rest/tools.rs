//! Listing tools, calling them and switching them on.

mod activation;

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use toolbay_door::extract::{Auth, Flag, Query};
use toolbay_door::json::Members;
use toolbay_door::reply::{Json, Reply, unless_empty};
use toolbay_index::SearchMethod;
use toolbay_model::{Caller, Price, Slug, ToolName, ToolPrice};
use toolbay_policy::{ProjectTool, ToolLists, ToolQuery};

pub use toolbay_door::rest::call::{call, run};

pub use self::activation::{activation, by_project, change_activation, changed};

#[derive(Deserialize, JsonSchema)]
pub struct ListQuery {
    q: Option<String>,
    source: Option<String>,
    #[serde(default)]
    activated: Flag,
    limit: Option<usize>,
    cursor: Option<String>,
}

/// It also has whatever else its source declared, such as `title` or `annotations`.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tool<'a> {
    name: &'a ToolName,
    source: &'a Slug,
    #[schemars(with = "String")]
    description: Option<&'a RawValue>,
    #[serde(flatten)]
    #[schemars(skip)]
    declared: Members<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<ToolPrice<'a>>,
    dispatchable: bool,
    activated: bool,
    install: &'a Slug,
    #[serde(skip_serializing_if = "Option::is_none")]
    shadows: Option<Vec<Shadowed<'a>>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Shadowed<'a> {
    source: &'a Slug,
    install: &'a Slug,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tools<'a> {
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<Vec<Slug>>,
    /// `words` or `meaning`, which includes the words. It is given for a search on a host that has an embeddings endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    searched_by: Option<&'static str>,
    /// Why meaning was not used, for some tools or for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<String>,
}

impl<'a> From<ProjectTool<'a>> for Tool<'a> {
    fn from(row: ProjectTool<'a>) -> Self {
        let mut declared = row.tool.definition.members();
        let shadows = row.shadows.iter().map(|install| Shadowed {
            source: &install.source.name,
            install: &install.name,
        });
        Self {
            name: &row.tool.name,
            source: &row.install.source.name,
            description: declared.shift_remove("description"),
            declared,
            input_schema: row.tool.definition.input_schema.as_deref(),
            price: row.tool.price.as_deref().map(Price::as_listed),
            dispatchable: row.tool.dispatchable,
            activated: row.decision.is_activated(),
            install: &row.install.name,
            shadows: unless_empty(shadows.collect()),
        }
    }
}

pub async fn list(
    State(lists): State<Arc<ToolLists>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ListQuery>,
) -> Reply<Json<Tools<'static>>> {
    let query = ToolQuery {
        search: query.q,
        source: query.source,
        only_activated: query.activated.0,
        limit: query.limit.filter(|limit| *limit > 0),
        cursor: query.cursor,
        ..ToolQuery::default()
    };
    let tools = lists.of(&caller).await?;
    let page = tools.page(&query).await?;
    Ok(Json::of_borrowed(&Tools {
        tools: page.items.into_iter().map(Tool::from).collect(),
        next_cursor: page.next_cursor,
        incomplete: unless_empty(tools.incomplete()),
        searched_by: match page.method {
            None | Some(SearchMethod::Words) => None,
            Some(SearchMethod::WordsInstead(_)) => Some("words"),
            Some(SearchMethod::WordsAndMeaning | SearchMethod::WordsAndSomeMeaning) => {
                Some("meaning")
            }
        },
        notice: page.method.and_then(SearchMethod::notice),
    }))
}
