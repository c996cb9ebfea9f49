//! Prompts, resources and templates: their lists, and the requests that run in the call path.

use std::sync::Arc;

use axum::response::Response;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_auth::Link;
use toolbay_calls::{Call, TaskWish};
use toolbay_model::{Giver, ItemKind, Page, RequestKind, Result, excerpt};
use toolbay_policy::{ProjectTool, ProjectTools, Route, ToolQuery, WantedUri};

use super::call::{new_call, with_payment_and_key};
use super::error::{INVALID_PARAMS, RpcError};
use super::exchange::Exchange;
use super::list::{PAGE_SIZE, only_callable, respond_with_page};
use super::result::{Subject, Wording};
use super::{Request, rpc, skills, uris};
use crate::abilities::Abilities;
use crate::json::to_raw;

/// What a completion is for.
#[derive(Deserialize)]
#[serde(tag = "type")]
pub enum Reference {
    #[serde(rename = "ref/prompt")]
    Prompt { name: String },
    #[serde(rename = "ref/resource")]
    Template { uri: String },
}

fn uri_member(kind: ItemKind) -> &'static str {
    if kind == ItemKind::Template {
        "uriTemplate"
    } else {
        "uri"
    }
}

fn own_uri(row: &ProjectTool) -> Option<String> {
    serde_json::from_str(
        row.tool
            .definition
            .members()
            .get(uri_member(row.tool.kind))?
            .get(),
    )
    .ok()
}

fn as_listed(row: &ProjectTool) -> Box<RawValue> {
    let name = to_raw(&row.tool.name);
    let uri = own_uri(row).map(|own| to_raw(&uris::listed(&row.install.authority(), &own)));
    let mut members = IndexMap::from([("name".to_owned(), &*name)]);
    members.extend(row.tool.definition.members());
    members.extend(
        uri.as_deref()
            .map(|uri| (uri_member(row.tool.kind).to_owned(), uri)),
    );
    to_raw(&members)
}

async fn page_of(
    request: &Request<'_>,
    kind: ItemKind,
    cursor: Option<&str>,
) -> Result<Page<Box<RawValue>>> {
    let query = ToolQuery {
        kind,
        limit: Some(PAGE_SIZE),
        cursor: cursor.map(str::to_owned),
        ..only_callable()
    };
    let tools = request.endpoint.lists.of(&request.caller).await?;
    let page = tools.page(&query).await?;
    Ok(Page {
        items: page.items.iter().map(as_listed).collect(),
        next_cursor: page.next_cursor,
    })
}

pub async fn list(
    request: &Request<'_>,
    kind: ItemKind,
    member: &'static str,
) -> Result<Response, RpcError> {
    Ok(respond_with_page(
        request,
        member,
        &page_of(request, kind, request.params.cursor()).await?,
    ))
}

/// The skills come first.
pub async fn list_resources(request: &Request<'_>) -> Result<Response, RpcError> {
    if !request.params.cursor().is_none_or(skills::is_cursor) {
        return list(request, ItemKind::Resource, "resources").await;
    }
    let mut page = skills::as_resources(request).await?;
    if page.next_cursor.is_none() {
        let rest = page_of(request, ItemKind::Resource, None).await?;
        page.items.extend(rest.items);
        page.next_cursor = rest.next_cursor;
    }
    Ok(respond_with_page(request, "resources", &page))
}

pub async fn get_prompt(request: &Request<'_>) -> Result<Response, RpcError> {
    let name = request
        .params
        .name
        .as_deref()
        .ok_or_else(|| RpcError::new(INVALID_PARAMS, "`params.name` must name a prompt"))?;
    let arguments = request.params.arguments;
    let call = new_call(request, name, arguments)
        .await?
        .asking_for(RequestKind::Prompt);
    let exchange = Exchange::new(
        request,
        Wording::new(request, Subject::Item),
        name,
        arguments.map_or("{}", RawValue::get),
    );
    exchange
        .run(request, call, &request.abilities(), TaskWish::Never)
        .await
}

pub async fn read(request: &Request<'_>) -> Result<Response, RpcError> {
    let uri = request
        .params
        .uri
        .as_deref()
        .ok_or_else(|| RpcError::new(INVALID_PARAMS, "`params.uri` must name a resource"))?;
    if let Some(response) = skills::read_resource(request).await? {
        return Ok(response);
    }
    let tools = request.endpoint.lists.of(&request.caller).await?;
    let Some((route, own)) = route_of(request, &tools, uri)? else {
        let message = format!(
            "no activated resource is at {:?}: resources/list gives the URIs",
            excerpt(uri, 1000)
        );
        return Err(RpcError::no_resource(request.era, uri, message));
    };
    drop(tools);
    let call = Call::read(
        request.caller.clone(),
        Arc::clone(&request.request_id),
        route,
        &own,
    );
    let call = with_payment_and_key(request, call)?;
    let wording = Wording::new(
        request,
        Subject::Read {
            own,
            as_written: uri.to_owned(),
        },
    );
    Exchange::new(request, wording, uri, "{}")
        .run(request, call, &request.abilities(), TaskWish::Never)
        .await
}

/// A view, or the text of a result, has the URI as its server knows it. That will do where one install has it.
fn route_of(request: &Request, tools: &ProjectTools, uri: &str) -> Result<Option<(Route, String)>> {
    if let Some(uris::Routed {
        authority,
        proof,
        own,
    }) = uris::split(uri)
    {
        let was_given = |(name, tag): &(&str, &str)| {
            let giver = Giver {
                name: (*name).to_owned(),
                authority: authority.to_owned(),
            };
            request.endpoint.continuations.was_given(
                &Link {
                    caller: &request.caller,
                    giver: &giver,
                    uri: &own,
                },
                tag,
            )
        };
        let giver = proof.filter(was_given).map(|(name, _)| name);
        if let Some(route) = tools.route(&WantedUri {
            uri: &own,
            authority: Some(authority),
            giver,
        })? {
            return Ok(Some((route, own)));
        }
    }
    Ok(tools
        .route(&WantedUri {
            uri,
            authority: None,
            giver: None,
        })?
        .map(|route| (route, uri.to_owned())))
}

pub async fn complete(request: &Request<'_>) -> Result<Response, RpcError> {
    let params = &request.params;
    let (Some(reference), Some(argument)) = (&params.reference, params.argument) else {
        return Err(RpcError::new(
            INVALID_PARAMS,
            "`params` needs `ref` and `argument`",
        ));
    };
    let (name, kind) = match reference {
        Reference::Prompt { name } => (name.clone(), RequestKind::CompletePrompt),
        Reference::Template { uri } => match name_at(request, ItemKind::Template, uri).await? {
            Some(name) => (name, RequestKind::CompleteTemplate),
            None => return complete_a_fixed_uri(request, uri).await,
        },
    };
    let mut asked = IndexMap::from([("argument", argument)]);
    asked.extend(params.context.map(|context| ("context", context)));
    let call = Call::new(
        request.caller.clone(),
        Arc::clone(&request.request_id),
        name.clone(),
        Some(to_raw(&asked)),
    )
    .asking_for(kind);
    Exchange::new(request, Wording::new(request, Subject::Item), &name, "{}")
        .run(request, call, &Abilities::default(), TaskWish::Never)
        .await
}

async fn complete_a_fixed_uri(request: &Request<'_>, uri: &str) -> Result<Response, RpcError> {
    if name_at(request, ItemKind::Resource, uri).await?.is_none() {
        let message = format!(
            "no one activated template is at {:?}: resources/templates/list gives them",
            excerpt(uri, 1000)
        );
        return Err(RpcError::new(INVALID_PARAMS, message));
    }
    let mut result = json!({ "completion": { "values": [], "hasMore": false } });
    request.era.mark_as_finished(&mut result);
    Ok(rpc::respond(request.id, result))
}

async fn name_at(request: &Request<'_>, kind: ItemKind, uri: &str) -> Result<Option<String>> {
    let tools = request.endpoint.lists.of(&request.caller).await?;
    let page = tools
        .page(&ToolQuery {
            kind,
            ..only_callable()
        })
        .await?;
    let is_at_uri = |row: &&ProjectTool| {
        own_uri(row)
            .is_some_and(|own| own == uri || uris::listed(&row.install.authority(), &own) == uri)
    };
    let mut found = page.items.iter().filter(is_at_uri);
    Ok(found
        .next()
        .filter(|_| found.next().is_none())
        .map(|row| row.tool.name.to_string()))
}
