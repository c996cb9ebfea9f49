//! Finds an org's events by comparing what holds now with what its webhooks have been told of.
//!
//! So an event is found whichever replica or request caused it, and a restart neither loses nor repeats one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use toolbay_ledger::Records;
use toolbay_limits::{Jobs, Tasks};
use toolbay_model::policy::Budget;
use toolbay_model::webhook::WebhookEvent;
use toolbay_model::{Digest, Install, OrgId, RecordIds, Result, Scope, Status, time};
use toolbay_store::{EventStore, InstallStore, NewEvent, PolicyStore, Revisions, WebhookStore};

use crate::ToolLists;

const NEARLY_SPENT_PERCENT: i128 = 80;
const MAX_TOOLS_NAMED: usize = 100;
/// For memory. An org that has none is looked at again in the next round.
const MAX_WAIT: Duration = Duration::from_millis(100);

/// Where the things are read that webhooks tell of.
pub struct Watched {
    pub installs: InstallStore,
    pub policies: PolicyStore,
    pub events: EventStore,
    pub lists: Arc<ToolLists>,
    pub records: Arc<Records>,
    pub jobs: Arc<Jobs>,
}

pub struct Watcher {
    store: WebhookStore,
    ids: Arc<RecordIds>,
    watched: Watched,
    tasks: Tasks,
    /// A pin changes only with its org's revisions.
    pins_checked_at: Mutex<HashMap<OrgId, Revisions>>,
}

pub fn body_of(kind: impl Serialize, org: &OrgId, mut data: Value) -> String {
    data["org"] = json!(org);
    let timestamp = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    json!({ "type": kind, "timestamp": timestamp, "data": data }).to_string()
}

impl Watcher {
    pub fn new(
        store: WebhookStore,
        ids: Arc<RecordIds>,
        watched: Watched,
        tasks: Tasks,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            ids,
            watched,
            tasks,
            pins_checked_at: Mutex::default(),
        })
    }

    pub async fn look_at(self: &Arc<Self>, orgs: Vec<OrgId>) {
        for org in orgs {
            let watcher = Arc::clone(self);
            let job = self.watched.jobs.background_job(&org, MAX_WAIT);
            let checks = job.run(async move {
                [
                    watcher.check_installs(&org).await,
                    watcher.check_budgets(&org).await,
                    watcher.check_pins(&org).await,
                ]
            });
            for outcome in checks.await {
                self.tasks.log_failure(outcome);
            }
        }
    }

    async fn check_installs(&self, org: &OrgId) -> Result<()> {
        let told = self.store.alerts(org, "install").await?;
        let failing = self.watched.records.failing_installs(org).await?;
        let mut holding = BTreeSet::new();
        let mut events = Vec::new();
        for install in self.watched.installs.installs_offered_to(org).await? {
            let subject = format!("install {}", install.id);
            let is_failing = install.health.status != Status::Ok || failing.contains(&install.id);
            let mut data = json!({ "source": install.source.name, "install": install.name, "status": install.health.status });
            match (told.contains(&subject), is_failing) {
                (false, true) => {
                    data["cause"] = json!(self.cause_of_failure(org, &install).await?);
                    events.push((WebhookEvent::InstallFailed, data));
                }
                (true, false) => events.push((WebhookEvent::InstallRecovered, data)),
                _ => {}
            }
            holding.extend(is_failing.then_some(subject));
        }
        self.announce(org, &told, &holding, events).await
    }

    async fn cause_of_failure(&self, org: &OrgId, install: &Install) -> Result<Option<String>> {
        // Where a shared install points is its owner's business.
        if install.health.status != Status::Ok {
            return Ok(install
                .health
                .reason
                .clone()
                .filter(|_| install.org == *org));
        }
        let record = self.watched.records.last_failure(org, &install.id).await?;
        Ok(record.and_then(|record| record.cause))
    }

    async fn check_budgets(&self, org: &OrgId) -> Result<()> {
        let told = self.store.alerts(org, "budget").await?;
        let mut holding = BTreeSet::new();
        let mut events = Vec::new();
        for rule in self.watched.policies.policy(org).await?.budgets {
            let budget: Budget = rule.limit;
            let spent = self.watched.records.spent(org, &budget).await?;
            let is_near = |used: i64, limit: Option<i64>| {
                limit.is_some_and(|limit| {
                    used > 0 && 100 * i128::from(used) >= NEARLY_SPENT_PERCENT * i128::from(limit)
                })
            };
            if !is_near(spent.calls, budget.calls) && !is_near(spent.cents, budget.cents) {
                continue;
            }
            // A new period, or a raised limit, is another subject.
            let first_day = budget.period.first_day(time::now_ms());
            let subject = format!(
                "budget {} {first_day}",
                Digest::of(json!(budget).to_string())
            );
            if !told.contains(&subject) && !holding.contains(&subject) {
                let data = json!({ "budget": budget, "used": { "calls": spent.calls, "cents": spent.cents } });
                events.push((WebhookEvent::BudgetNearlySpent, data));
            }
            holding.insert(subject);
        }
        self.announce(org, &told, &holding, events).await
    }

    async fn check_pins(&self, org: &OrgId) -> Result<()> {
        let revisions = self.watched.events.revisions(org).await?;
        if self.pins_checked_at.lock().get(org) == Some(&revisions) {
            return Ok(());
        }
        let told = self.store.alerts(org, "pin").await?;
        let mut holding = BTreeSet::new();
        let mut news = BTreeMap::<_, Vec<_>>::new();
        for project in self.watched.policies.projects_with_pins(org).await? {
            let scope = Scope {
                org: org.clone(),
                project,
            };
            for name in self
                .watched
                .lists
                .at(&scope, revisions)
                .await?
                .changed_names()
            {
                let subject = format!("pin {} {name}", scope.project);
                if !told.contains(&subject) {
                    news.entry(scope.project.clone()).or_default().push(name);
                }
                holding.insert(subject);
            }
        }
        let events = news.into_iter().map(|(project, mut tools)| {
            let count = tools.len();
            tools.sort();
            tools.truncate(MAX_TOOLS_NAMED);
            (
                WebhookEvent::PinChanged,
                json!({ "project": project, "tools": tools, "count": count }),
            )
        });
        self.announce(org, &told, &holding, events.collect())
            .await?;
        self.pins_checked_at.lock().insert(org.clone(), revisions);
        Ok(())
    }

    async fn announce(
        &self,
        org: &OrgId,
        told: &BTreeSet<String>,
        holding: &BTreeSet<String>,
        events: Vec<(WebhookEvent, Value)>,
    ) -> Result<()> {
        if told == holding {
            return Ok(());
        }
        let begun: Vec<_> = holding.difference(told).collect();
        let ended: Vec<_> = told.difference(holding).collect();
        let events = events.into_iter().map(|(kind, data)| NewEvent {
            id: self.ids.next(time::since_epoch()),
            kind,
            body: body_of(kind, org, data),
        });
        Ok(self
            .store
            .announce(org, &begun, &ended, &events.collect::<Vec<_>>())
            .await?)
    }
}
