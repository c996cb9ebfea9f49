//! An org's webhooks: URLs that are told when an install fails or recovers, a pin breaks, a budget is nearly spent or a call
//! waits for approval.

mod delivery;
mod sealed;
mod signature;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_auth::Kms;
use toolbay_egress::{Egress, Reach};
use toolbay_ledger::Replica;
use toolbay_limits::Tasks;
use toolbay_model::org_file::SecretPlace;
use toolbay_model::webhook::WebhookEvent;
use toolbay_model::{Admin, Code, OrgId, Origin, Result, Secret, Slug, boxed, parse_url};
use toolbay_store::{DeliveryStatus, OrgChange, OrgStore, Webhook, WebhookStore};

use self::delivery::Courier;
use self::sealed::Private;
pub(crate) use self::sealed::is_url_sealed;
pub use self::watch::Watched;
use self::watch::Watcher;
pub(crate) use self::watch::body_of;

const MAX_WEBHOOKS: usize = 20;
const MAX_URL_BYTES: usize = 2048;
const ROUND_INTERVAL: Duration = Duration::from_secs(1);
/// With many orgs, the rounds are spread out so that they take no more than this part of the time.
const RESTS_A_ROUND: u32 = 20;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct WebhookRequest {
    pub url: String,
    /// Every event, when it is left out.
    #[serde(default = "WebhookEvent::all")]
    pub events: BTreeSet<WebhookEvent>,
    /// `whsec_` and the base64 of 24 to 64 bytes. Left out, the stored one stays, or a new one is made.
    pub secret: Option<Secret>,
}

pub struct WebhookReport {
    pub name: Slug,
    pub webhook: Webhook,
    pub status: DeliveryStatus,
}

pub struct StoredWebhook {
    pub report: WebhookReport,
    pub is_new: bool,
    /// Set when the host has made it.
    pub secret: Option<Secret>,
}

pub struct Webhooks {
    store: WebhookStore,
    orgs: OrgStore,
    kms: Arc<Kms>,
    egress: Arc<Egress>,
    replica: Arc<Replica>,
    courier: Arc<Courier>,
    watcher: Arc<Watcher>,
}

impl Webhooks {
    pub fn start(
        store: WebhookStore,
        orgs: OrgStore,
        kms: Arc<Kms>,
        egress: Arc<Egress>,
        replica: Arc<Replica>,
        watched: Watched,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let webhooks = Arc::new(Self {
            courier: Courier::new(
                store.clone(),
                Arc::clone(&kms),
                Arc::clone(&egress),
                tasks.clone(),
            ),
            watcher: Watcher::new(
                store.clone(),
                Arc::clone(replica.ids()),
                watched,
                tasks.clone(),
            ),
            store,
            orgs,
            kms,
            egress,
            replica,
        });
        tasks.repeat(ROUND_INTERVAL, &webhooks, |webhooks| async move {
            if webhooks.store.orgs_with_webhooks().await?.is_empty() {
                return Ok(());
            }
            webhooks
                .replica
                .under_lease("webhooks", webhooks.watch_and_deliver())
                .await
        });
        webhooks
    }

    /// Until no org has a webhook.
    async fn watch_and_deliver(&self) -> Result<()> {
        loop {
            let started = tokio::time::Instant::now();
            let orgs = self.store.orgs_with_webhooks().await?;
            if orgs.is_empty() {
                return Ok(());
            }
            self.watcher.look_at(orgs).await;
            self.courier.start_deliveries().await?;
            tokio::time::sleep(
                ROUND_INTERVAL
                    .max(RESTS_A_ROUND * started.elapsed())
                    .min(60 * ROUND_INTERVAL),
            )
            .await;
        }
    }

    #[boxed]
    pub async fn list(&self, admin: &Admin) -> Result<Vec<WebhookReport>> {
        check_is_of_whole_org(admin)?;
        let mut statuses = self.store.statuses(admin.org()).await?;
        let webhooks = self.store.webhooks(admin.org()).await?.into_iter();
        let report = |(name, webhook)| {
            Some(WebhookReport {
                status: statuses.remove(&name)?,
                name,
                webhook,
            })
        };
        Ok(webhooks.filter_map(report).collect())
    }

    #[boxed]
    pub async fn get(&self, admin: &Admin, name: &Slug) -> Result<WebhookReport> {
        let mut reports = self.list(admin).await?.into_iter();
        reports
            .find(|report| report.name == *name)
            .ok_or_else(|| not_found(name))
    }

    #[boxed]
    pub async fn put(
        &self,
        admin: &Admin,
        name: &Slug,
        mut request: WebhookRequest,
    ) -> Result<StoredWebhook> {
        check_is_of_whole_org(admin)?;
        let before = self.store.webhooks(admin.org()).await?;
        let current = before.get(name);
        check_is_expected(admin, name, current)?;
        let made = (current.is_none() && request.secret.is_none()).then(signature::new_secret);
        request.secret = request.secret.or(made.clone());
        let webhook = self.stage(admin.org(), request, current, false).await?;
        self.change(admin, &before, name, Some(&webhook)).await?;

        Ok(StoredWebhook {
            report: self.get(admin, name).await?,
            is_new: current.is_none(),
            secret: made,
        })
    }

    /// What waits for it is dropped.
    #[boxed]
    pub async fn delete(&self, admin: &Admin, name: &Slug) -> Result<()> {
        check_is_of_whole_org(admin)?;
        let before = self.store.webhooks(admin.org()).await?;
        check_is_expected(admin, name, before.get(name))?;
        before.get(name).ok_or_else(|| not_found(name))?;
        self.change(admin, &before, name, None).await
    }

    /// Sends an event of the type `webhook.test`, once. The inner error says why it was not taken.
    #[boxed]
    pub async fn test(&self, admin: &Admin, name: &Slug) -> Result<Result<(), String>> {
        check_is_of_whole_org(admin)?;
        let org = admin.org();
        let webhook = self
            .store
            .webhooks(org)
            .await?
            .remove(name)
            .ok_or_else(|| not_found(name))?;
        let id = self.replica.ids().next(toolbay_model::time::since_epoch());
        let body = body_of("webhook.test", org, serde_json::json!({ "webhook": name }));
        Ok(self.courier.send(org, &webhook, id, body).await)
    }

    /// Checks it, and seals its URL and its secret if either is new and this is no dry run.
    pub(crate) async fn stage(
        &self,
        org: &OrgId,
        request: WebhookRequest,
        current: Option<&Webhook>,
        is_dry_run: bool,
    ) -> Result<Webhook> {
        let WebhookRequest {
            url,
            events,
            secret,
        } = request;
        if url.len() > MAX_URL_BYTES {
            return Err(Code::TooLarge.because(format!(
                "a webhook's URL is limited to {MAX_URL_BYTES} bytes"
            )));
        }
        if events.is_empty() {
            return Err(Code::InvalidRequest
                .because("`events` is empty: name some, or leave it out to get all"));
        }
        let stored = match current {
            Some(current) => Private::of(current, org, &self.kms).await?,
            None => None,
        };
        let needs = |what: &str| {
            Code::MissingInput.because(format!(
                "the host has no `{what}` for it, so give its value"
            ))
        };
        let keeps_url = SecretPlace::parse(&url).is_some()
            || current.is_some_and(|current| is_url_sealed(current) && current.url == url);
        let private = Private {
            url: match &stored {
                _ if !keeps_url => String::from(parse_url(&url)?).into(),
                Some(stored) => stored.url.clone(),
                None => return Err(needs("url")),
            },
            secret: secret
                .or(stored.as_ref().map(|stored| stored.secret.clone()))
                .ok_or_else(|| needs("secret"))?,
        };
        signature::key_in(&private.secret)?;
        let vetted = self
            .egress
            .vet(&Origin::parse(private.url.expose())?, Reach::Tenant)
            .await;
        vetted.map_err(|error| Code::AddressRefused.because(error.to_string()))?;

        let mut webhook = Webhook {
            url: private.shown_url()?,
            events,
            reference: Kms::new_reference(),
        };
        match current {
            Some(current) if stored.as_ref() == Some(&private) => {
                webhook.reference.clone_from(&current.reference)
            }
            _ if is_dry_run => {}
            _ => {
                self.kms
                    .seal(org, &webhook.reference, &private.to_seal())
                    .await?
            }
        }
        Ok(webhook)
    }

    async fn change(
        &self,
        admin: &Admin,
        before: &BTreeMap<Slug, Webhook>,
        name: &Slug,
        new: Option<&Webhook>,
    ) -> Result<()> {
        let mut change = self.orgs.begin(admin.org(), false).await?;
        if change.webhooks().await?.get(name) != before.get(name) {
            return Err(changed_meanwhile());
        }
        change.set_webhook(name, new).await?;
        check_count(&mut change).await?;
        self.kms.destroy(&change.commit().await?).await
    }
}

pub(crate) async fn check_count(change: &mut OrgChange<'_>) -> Result<()> {
    if change.webhooks().await?.len() > MAX_WEBHOOKS {
        return Err(Code::TooLarge.because(format!("an org is limited to {MAX_WEBHOOKS} webhooks")));
    }
    Ok(())
}

pub(crate) fn check_is_of_whole_org(admin: &Admin) -> Result<()> {
    if admin.identity().is_narrow() {
        return Err(Code::Forbidden.because(
            "webhooks tell of the whole org, and this key is bound to one project or to some tools",
        ));
    }
    Ok(())
}

fn check_is_expected(admin: &Admin, name: &Slug, current: Option<&Webhook>) -> Result<()> {
    admin.expects.check(
        format_args!("the webhook `{name}`"),
        current.map(Webhook::tag),
    )
}

fn not_found(name: &Slug) -> toolbay_model::Error {
    Code::NotFound.because(format!(
        "there is no webhook `{name}`: GET /v1/tools/webhooks lists them"
    ))
}

fn changed_meanwhile() -> toolbay_model::Error {
    Code::Conflict.because("someone else changed the webhook meanwhile: try again")
}
