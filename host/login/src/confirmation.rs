//! Asks the provider again about a grant's person, when the grant is used and the last answer has grown old.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use oauth2::TokenResponse;
use toolbay_model::grant::{ClientKind, Grant};
use toolbay_model::{Code, Digest, Identity, Result, boxed, time};
use toolbay_store::StoredGrant;

use crate::grants::ended;
use crate::provider::Issued;
use crate::{IDLE_LIFETIME, Logins, SESSION_LIFETIME};

/// The provider's refresh tokens may be good once, so one replica asks at a time. This is longer than it can take.
const TURN: Duration = Duration::from_secs(45);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// After the provider has given no answer.
const RETRY_INTERVAL: Duration = Duration::from_mins(1);

#[derive(Clone)]
struct Confirmed {
    person: Identity,
    needs_id_token: bool,
}

fn binding(grant_id: &str) -> Digest {
    Digest::of_parts(&["provider's refresh token", grant_id])
}

impl Logins {
    /// Gives the grant as it then is. While the provider is away it goes on holding, until its grace is over.
    pub(crate) async fn keep_confirmed(
        self: &Arc<Self>,
        mut stored: StoredGrant,
        request_id: &Arc<str>,
    ) -> Result<Grant> {
        let mut has_asked = false;
        while !has_asked && self.is_due(&stored.grant) {
            let asking_until_ms = &mut stored.grant.confirmation.asking_until_ms;
            if time::is_due(*asking_until_ms, TURN) {
                *asking_until_ms = time::ms_from_now(TURN);
                has_asked = self.ask_in_turn(stored.clone(), request_id).await?;
            } else {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            stored = self.find(&stored.grant.id).await?.ok_or_else(ended)?;
        }
        if self.holds_until_ms(&stored.grant) <= time::now_ms() {
            return Err(Code::IssuerUnavailable
                .because("your company's sign-in provider has not confirmed you in time, and cannot do so now: try again later, or sign in again"));
        }
        Ok(stored.grant)
    }

    fn is_due(&self, grant: &Grant) -> bool {
        grant.confirmation.sealed_token.is_some()
            && time::is_due(grant.confirmation.next_at_ms, self.settings.token_lifetime)
    }

    /// When it stops holding, unless the provider confirms its person before.
    pub(crate) fn holds_until_ms(&self, grant: &Grant) -> i64 {
        grant
            .confirmation
            .confirmed_at_ms
            .saturating_add(time::to_ms(self.settings.grace))
    }

    /// When an active grant is removed. One that can be confirmed is kept through a weekend or a holiday.
    pub(crate) fn end_of(&self, grant: &Grant) -> i64 {
        let end_ms = match grant.confirmation.sealed_token {
            Some(_) => grant.confirmation.confirmed_at_ms + time::to_ms(IDLE_LIFETIME),
            None => self.holds_until_ms(grant),
        };
        match grant.client.kind {
            ClientKind::Console => end_ms.min(grant.created_at_ms + time::to_ms(SESSION_LIFETIME)),
            ClientKind::Mcp | ClientKind::Cli => end_ms,
        }
    }

    /// Gives whether it got the turn. A hang-up does not cut it short, which could lose the provider's next token.
    async fn ask_in_turn(
        self: &Arc<Self>,
        claimed: StoredGrant,
        request_id: &Arc<str>,
    ) -> Result<bool> {
        let logins = Arc::clone(self);
        let request_id = Arc::clone(request_id);
        let asking = async move {
            let has_turn = logins.store.replace(&claimed).await?;
            if has_turn {
                logins.ask(&claimed.grant, request_id).await?;
            }
            Ok(has_turn)
        };
        self.tasks.run_to_end(asking).await?
    }

    #[boxed]
    async fn ask(&self, grant: &Grant, request_id: Arc<str>) -> Result<()> {
        let Some(token) = self.unseal(grant) else {
            return Err(self
                .end_because(grant, request_id, "it was sealed under another master key")
                .await);
        };
        let mut sealed_token = None;
        let answer = match self.provider.refresh(token).await {
            Ok(issued) => {
                if let Some(next) = issued.refresh_token() {
                    sealed_token = Some(self.seal(&grant.id, next.secret())?);
                }
                self.person_now(grant, &issued).await
            }
            Err(error) => Err(error),
        };
        let confirmed = match answer {
            Ok(confirmed) => Some(confirmed),
            Err(refusal) if matches!(refusal.code, Code::Unauthenticated | Code::Forbidden) => {
                return Err(self.end_because(grant, request_id, &refusal.detail).await);
            }
            Err(error) => {
                tracing::warn!(%error, grant = &*grant.id, "cannot confirm a user");
                None
            }
        };

        // A client may rotate its own tokens meanwhile.
        loop {
            let mut stored = self.find(&grant.id).await?.ok_or_else(ended)?;
            self.note_answer(&mut stored.grant, sealed_token.clone(), confirmed.clone());
            let is_written = if stored.grant.person == grant.person {
                self.store.replace(&stored).await?
            } else {
                self.store.replace_person(&stored).await?
            };
            if is_written {
                return Ok(());
            }
        }
    }

    async fn person_now(&self, grant: &Grant, issued: &Issued) -> Result<Confirmed> {
        let description = self.provider.describe(issued).await?;
        if grant.confirmation.needs_id_token && !description.has_id_token() {
            return Err(Code::SignInFailed
                .because("the provider gave no ID token at a refresh, and its `userinfo` lacks some of the claims"));
        }
        let person = self.provider.person_in(&description)?;
        if person.holder() != grant.person.holder() {
            return Err(Code::Forbidden.because("the provider now names another person or org"));
        }
        if person.user != grant.person.user
            && self.store.is_offboarded_as(grant, &person.user).await?
        {
            return Err(Code::Forbidden.because("its person was off-boarded under their new name"));
        }
        Ok(Confirmed {
            needs_id_token: self.provider.needs_id_token(&description, &person),
            person,
        })
    }

    fn note_answer(
        &self,
        grant: &mut Grant,
        sealed_token: Option<String>,
        confirmed: Option<Confirmed>,
    ) {
        let confirmation = &mut grant.confirmation;
        let interval = self.settings.token_lifetime;
        confirmation.asking_until_ms = 0;
        if sealed_token.is_some() {
            confirmation.sealed_token = sealed_token;
        }
        let Some(Confirmed {
            person,
            needs_id_token,
        }) = confirmed
        else {
            confirmation.next_at_ms = time::ms_from_now(interval.min(RETRY_INTERVAL));
            return;
        };
        confirmation.needs_id_token = needs_id_token;
        confirmation.confirmed_at_ms = time::now_ms();
        confirmation.next_at_ms = time::ms_from_now(interval);
        grant.person = person;
        grant.expires_at_ms = self.end_of(grant);
    }

    pub(crate) fn seal(&self, grant_id: &str, token: &str) -> Result<String> {
        Ok(BASE64_STANDARD.encode(self.kms.encrypt(binding(grant_id), token.as_bytes())?))
    }

    fn unseal(&self, grant: &Grant) -> Option<String> {
        let sealed = BASE64_STANDARD
            .decode(grant.confirmation.sealed_token.as_ref()?)
            .ok()?;
        String::from_utf8(self.kms.decrypt(binding(&grant.id), &sealed)?).ok()
    }

    /// Moves the provider's tokens to the current master key.
    #[boxed]
    pub async fn seal_afresh(&self) -> Result<()> {
        for id in self.store.ids().await? {
            while let Some(mut stored) = self.find(&id).await?
                && let Some(token) = self.unseal(&stored.grant)
            {
                stored.grant.confirmation.sealed_token = Some(self.seal(&id, &token)?);
                if self.store.replace(&stored).await? {
                    break;
                }
            }
        }
        Ok(())
    }
}
