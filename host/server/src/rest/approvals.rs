//! Calls that wait for a person's decision.

use std::sync::Arc;

use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_door::extract::{Auth, OptionalJsonBody, Query, Segments};
use toolbay_door::reply::{Json, Reply};
use toolbay_model::approval::ApprovalState;
use toolbay_model::controls::Who;
use toolbay_model::{Caller, ProjectId, Slug, ToolName, UserId, time};
use toolbay_policy::{ApprovalReport, Approvals};

#[derive(Deserialize, JsonSchema)]
pub struct ApprovalQuery {
    state: Option<ApprovalState>,
    cursor: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct DecisionRequest {
    /// A caller who is rejected is told it.
    note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    id: String,
    state: ApprovalState,
    user: UserId,
    project: ProjectId,
    tool: ToolName,
    /// The install whose code made the call.
    #[serde(skip_serializing_if = "Option::is_none")]
    via: Option<Slug>,
    rule: Slug,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// Whoever decides is in each of these.
    approvers: Vec<Who>,
    /// Whether the reader could approve or reject it now.
    may_decide: bool,
    url: String,
    created_at: i64,
    expires_at: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    decided_by: Option<UserId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decided_at: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    // Last, which is where the console reads their text.
    /// With their keys sorted, and their numbers as they were written.
    arguments: Option<Box<RawValue>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Approvals")]
pub struct ApprovalList {
    /// Newest first.
    approvals: Vec<Approval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

impl From<ApprovalReport> for Approval {
    fn from(report: ApprovalReport) -> Self {
        let approval = report.approval;
        Self {
            id: approval.id.to_string(),
            state: approval.state_now(),
            user: approval.user,
            project: approval.call.project,
            tool: approval.call.tool,
            arguments: report.arguments,
            via: approval.call.via,
            rule: approval.call.rule,
            reason: approval.call.reason,
            approvers: approval.call.approvers,
            may_decide: report.may_decide,
            url: report.url,
            created_at: time::to_seconds(approval.created_at_ms),
            expires_at: time::to_seconds(approval.expires_at_ms),
            decided_by: approval
                .decision
                .as_ref()
                .map(|decision| decision.by.clone()),
            decided_at: approval
                .decision
                .as_ref()
                .map(|decision| time::to_seconds(decision.at_ms)),
            note: approval.decision.and_then(|decision| decision.note),
        }
    }
}

pub async fn list(
    State(approvals): State<Arc<Approvals>>,
    Auth(caller): Auth<Caller>,
    Query(query): Query<ApprovalQuery>,
) -> Reply<Json<ApprovalList>> {
    let page = approvals
        .list(&caller, query.state, query.cursor.as_deref())
        .await?;
    Ok(Json::of(&ApprovalList {
        approvals: page.items.into_iter().map(Approval::from).collect(),
        next_cursor: page.next_cursor,
    }))
}

pub async fn get(
    State(approvals): State<Arc<Approvals>>,
    Auth(caller): Auth<Caller>,
    Segments(id): Segments<String>,
) -> Reply<Json<Approval>> {
    Ok(Json::of(&approvals.get(&caller, &id).await?.into()))
}

pub async fn approve(
    State(approvals): State<Arc<Approvals>>,
    Auth(caller): Auth<Caller>,
    Segments(id): Segments<String>,
    OptionalJsonBody(request): OptionalJsonBody<DecisionRequest>,
) -> Reply<Json<Approval>> {
    Ok(decided(
        approvals
            .decide(&caller, &id, ApprovalState::Approved, request.note)
            .await?
            .into(),
    ))
}

pub async fn reject(
    State(approvals): State<Arc<Approvals>>,
    Auth(caller): Auth<Caller>,
    Segments(id): Segments<String>,
    OptionalJsonBody(request): OptionalJsonBody<DecisionRequest>,
) -> Reply<Json<Approval>> {
    Ok(decided(
        approvals
            .decide(&caller, &id, ApprovalState::Rejected, request.note)
            .await?
            .into(),
    ))
}

fn decided(approval: Approval) -> Json<Approval> {
    let Approval {
        user,
        tool,
        rule,
        note,
        ..
    } = &approval;
    Json::of(&approval)
        .audit_details(json!({ "user": user, "tool": tool, "rule": rule, "note": note }))
}
