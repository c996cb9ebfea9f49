//! The audit log, as pages of JSON or as one stream of lines.

use std::collections::HashSet;
use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use toolbay_door::extract::{Flag, Query, RequestId, Segments, Viewer};
use toolbay_door::json::to_text;
use toolbay_door::reply::{Json, Reply};
use toolbay_ledger::{AuditQuery, RecordInContext, Records, SealedTexts, Window};
use toolbay_model::{Admin, OrgId, Outcome, ProjectId, Record, Result, Slug, UserId, time};
use toolbay_registry::Installs;
use toolbay_runner::GuestLogs;

use super::installs::LogLine;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[default]
    Json,
    Jsonl,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    format: Format,
    changes: Flag,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditRecord {
    id: String,
    time: i64,
    org: OrgId,
    project: ProjectId,
    actor: UserId,
    auth: Arc<str>,
    action: Arc<str>,
    resource: String,
    outcome: Outcome,
    status: u16,
    metered: bool,
    duration_ms: i64,
    request_id: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    /// Why it failed, with no value of its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Slug>,
    #[serde(skip_serializing_if = "Option::is_none")]
    install: Option<Slug>,
    /// Of the install.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cents: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<String>,
    /// How many refusals it stands for. The rest of it describes the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-or-media-type" = "application/x-ndjson"))]
pub struct AuditRecords {
    records: Vec<AuditRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// One record, with all that explains it.
#[derive(Serialize, JsonSchema)]
pub struct ExplainedRecord {
    #[serde(flatten)]
    record: AuditRecord,
    /// The calls that it made, and theirs, oldest first.
    nested: Vec<AuditRecord>,
    /// What else has its request's id and is nested in nothing, such as a retry.
    others: Vec<AuditRecord>,
    /// What their guests wrote, as far as it is kept, oldest first.
    lines: Vec<LogLine>,
    /// If they were recorded, and are still kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Box<RawValue>>,
    /// If it was recorded, and is still kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
}

impl From<Record> for AuditRecord {
    fn from(record: Record) -> Self {
        Self {
            id: record.id.to_string(),
            time: time::to_seconds(record.time_ms),
            org: record.scope.org,
            project: record.scope.project,
            actor: record.actor,
            auth: record.auth,
            action: record.action,
            resource: record.resource,
            outcome: record.outcome,
            status: record.status,
            code: record.code,
            cause: record.cause,
            source: record
                .version
                .as_ref()
                .map(|version| version.source.clone()),
            install: record
                .version
                .as_ref()
                .map(|version| version.install.clone()),
            version: record.version.map(|version| version.number),
            metered: record.metered,
            kind: record.metered.then_some("call"),
            cents: record.metered.then_some(record.cents),
            details: Some(record.details).filter(|details| !details.is_empty()),
            duration_ms: record.duration_ms,
            request_id: record.request_id,
            parent: record.parent.map(|parent| parent.to_string()),
            count: record.count,
        }
    }
}

pub async fn list(
    State(records): State<Arc<Records>>,
    Viewer(admin): Viewer<Admin>,
    Query(mut query): Query<AuditQuery>,
    Query(window): Query<Window>,
    Query(options): Query<Options>,
) -> Reply<Json<AuditRecords>> {
    query.only_changes = options.changes.0;
    match options.format {
        Format::Json => {
            let page = records.search(&admin, query, &window).await?;
            Ok(Json::of(&AuditRecords {
                records: page.items.into_iter().map(AuditRecord::from).collect(),
                next_cursor: page.next_cursor,
            }))
        }
        Format::Jsonl => {
            let export = Export {
                records,
                admin,
                query,
                window,
            };
            let headers = [(CONTENT_TYPE, "application/x-ndjson")];
            Ok(Json::of_response((headers, export.into_body().await?)))
        }
    }
}

pub async fn get(
    State(records): State<Arc<Records>>,
    State(installs): State<Arc<Installs>>,
    State(logs): State<Arc<GuestLogs>>,
    State(recordings): State<Arc<SealedTexts>>,
    Extension(RequestId(request_id)): Extension<RequestId>,
    Viewer(admin): Viewer<Admin>,
    Segments(id): Segments<String>,
) -> Reply<Json<ExplainedRecord>> {
    let RecordInContext {
        record,
        nested,
        others,
    } = records.in_context(&admin, &id).await?;
    let called: HashSet<_> = nested
        .iter()
        .chain([&record])
        .filter_map(|call| call.install.as_ref())
        .collect();
    let mut lines = Vec::new();
    for install in installs.list(&admin).await? {
        if called.contains(&install.id) {
            lines.extend(
                logs.lines(&admin, &install, Some(&record.request_id))
                    .await?,
            );
        }
    }
    // A client may give one id to several requests.
    let last_ms = record.time_ms + record.duration_ms + 1;
    lines.retain(|line| line.id > record.id && line.time_ms <= last_ms);
    lines.sort_by_key(|line| line.id);
    let [arguments, result] = recordings
        .read_recording(&records, &admin, request_id, &record)
        .await?;
    Ok(Json::of(&ExplainedRecord {
        arguments,
        result,
        record: record.into(),
        nested: nested.into_iter().map(AuditRecord::from).collect(),
        others: others.into_iter().map(AuditRecord::from).collect(),
        lines: lines.into_iter().map(LogLine::from).collect(),
    }))
}

/// Every match, read a page at a time as the client takes it.
struct Export {
    records: Arc<Records>,
    admin: Admin,
    query: AuditQuery,
    /// Its cursor moves on with each page, and is `None` after the last.
    window: Window,
}

impl Export {
    /// A failure on the first page is a refusal. A later one can only break the connection.
    async fn into_body(mut self) -> Result<Body> {
        self.window.limit = Some(Window::MAX_SIZE);
        let first_page = self.read_page().await?;
        let other_pages = stream::try_unfold(self, Self::next_page);
        Ok(Body::from_stream(
            stream::iter([Ok(first_page)]).chain(other_pages),
        ))
    }

    async fn next_page(mut self) -> Result<Option<(String, Self)>> {
        if self.window.cursor.is_none() {
            return Ok(None);
        }
        let lines = self.read_page().await?;
        Ok(Some((lines, self)))
    }

    async fn read_page(&mut self) -> Result<String> {
        let page = self
            .records
            .search(&self.admin, self.query.clone(), &self.window)
            .await?;
        self.window.cursor = page.next_cursor;
        let mut lines = String::new();
        for record in page.items {
            lines.push_str(&to_text(&AuditRecord::from(record)));
            lines.push('\n');
        }
        Ok(lines)
    }
}
