//! Sends each webhook its events in order, and each again until it is taken.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use toolbay_auth::Kms;
use toolbay_egress::{Egress, Keyring, Reach, Request};
use toolbay_limits::{KeyedLock, Tasks};
use toolbay_model::{MIB, OrgId, RecordId, Result, Slug, excerpt, time};
use toolbay_store::{Webhook, WebhookStore};

use super::sealed::Private;
use super::signature;

const TIMEOUT: Duration = Duration::from_secs(10);
/// After each failure in turn. The last is for all later ones.
const PAUSE_SECONDS: [u64; 7] = [1, 5, 30, 120, 600, 1800, 3600];
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
const GIVEN_UP_AFTER: Duration = Duration::from_hours(72);
const AT_ONCE: usize = 128;
const AT_ONCE_AN_ORG: usize = 4;

pub struct Courier {
    store: WebhookStore,
    kms: Arc<Kms>,
    egress: Arc<Egress>,
    tasks: Tasks,
    rounds: KeyedLock<(OrgId, Slug)>,
    turns: KeyedLock<OrgId>,
    requests: Semaphore,
}

impl Courier {
    pub fn new(store: WebhookStore, kms: Arc<Kms>, egress: Arc<Egress>, tasks: Tasks) -> Arc<Self> {
        Arc::new(Self {
            store,
            kms,
            egress,
            tasks,
            rounds: KeyedLock::default(),
            turns: KeyedLock::shared_by(AT_ONCE_AN_ORG),
            requests: Semaphore::new(AT_ONCE),
        })
    }

    /// Each webhook has a task of its own, so one that hangs holds up no other org's.
    pub async fn start_deliveries(self: &Arc<Self>) -> Result<()> {
        for webhook in self.store.webhooks_with_deliveries().await? {
            if self.rounds.demand(&webhook) == 0 {
                let claim = self.rounds.lock(&webhook).await;
                let courier = Arc::clone(self);
                self.tasks.in_background(async move {
                    let _claim = claim;
                    courier.deliver_what_is_due(&webhook.0, &webhook.1).await
                });
            }
        }
        Ok(())
    }

    async fn deliver_what_is_due(&self, org: &OrgId, name: &Slug) -> Result<()> {
        while let Some(delivery) = self.store.oldest_delivery(org, name).await?
            && time::is_due(delivery.due_at_ms, LONGEST_PAUSE)
            && let Some(webhook) = self.store.webhooks(org).await?.remove(name)
        {
            if time::now_ms() - delivery.created_at_ms > time::to_ms(GIVEN_UP_AFTER) {
                self.store
                    .not_delivered(
                        org,
                        name,
                        delivery.id,
                        "an event was not taken within three days",
                        None,
                    )
                    .await?;
                continue;
            }
            let Err(cause) = self.send(org, &webhook, delivery.id, delivery.body).await else {
                self.store.delivered(org, name, delivery.id).await?;
                continue;
            };
            let pause =
                Duration::from_secs(PAUSE_SECONDS[delivery.attempts.min(PAUSE_SECONDS.len() - 1)]);
            let again_at_ms = Some(time::ms_from_now(pause));
            self.store
                .not_delivered(org, name, delivery.id, &cause, again_at_ms)
                .await?;
        }
        Ok(())
    }

    /// The error says why it was not taken.
    pub async fn send(
        &self,
        org: &OrgId,
        webhook: &Webhook,
        id: RecordId,
        body: String,
    ) -> Result<(), String> {
        let _turn = self.turns.lock(org).await;
        let _permit = self.requests.acquire().await;
        let private = Private::of(webhook, org, &self.kms)
            .await
            .map_err(|error| error.detail)?;
        let private = private.ok_or("its secret is lost: give it a new one")?;
        let key = signature::key_in(&private.secret).map_err(|error| error.detail)?;
        let signed = signature::headers(
            &key,
            &format!("msg_{id}"),
            time::to_seconds(time::now_ms()),
            &body,
        );

        let mut request = Request::post_json(private.url.expose().to_owned(), body);
        request.follow_redirects = false;
        request.headers.extend(signed);
        match self
            .egress
            .exchange_within(Reach::Tenant, request, Keyring::default(), MIB, TIMEOUT)
            .await
        {
            Ok(answer) if (200..300).contains(&answer.status) => Ok(()),
            Ok(answer) => Err(format!("it answered HTTP {}", answer.status)),
            Err(error) => Err(excerpt(&error.to_string(), 300)),
        }
    }
}
