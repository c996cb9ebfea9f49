//! A person's yes or no to a client. It is asked at every login, as a client's id proves nothing.

use std::sync::Arc;
use std::time::Duration;

use toolbay_model::grant::{Grant, Stage};
use toolbay_model::{Code, Digest, Error, Identity, Result, boxed, time};
use url::Url;

use crate::tokens::Kind;
use crate::{IDLE_LIFETIME, Logins};

/// Long enough to copy it to a terminal on another machine.
const CODE_LIFETIME: Duration = Duration::from_mins(2);

pub struct Decided {
    /// The client's redirect URI, with the code or the refusal.
    pub location: String,
    /// For the browser to keep. It shows whose the browser is, and opens nothing.
    pub consenter: Option<String>,
}

/// A ticket is good only in the browser that it was shown in.
pub(crate) fn ticket_digest(ticket: &str, browser: &str) -> Digest {
    Digest::of_parts(&[ticket, browser])
}

fn consenter_binding() -> Digest {
    Digest::of("consenter")
}

fn stale() -> Error {
    Code::Forbidden.because("this consent was given already, is over ten minutes old, or was asked in another browser: begin again")
}

impl Logins {
    #[boxed]
    pub async fn decide(
        &self,
        ticket: &str,
        browser: &str,
        allows: bool,
        request_id: Arc<str>,
    ) -> Result<Decided> {
        let id = Kind::ConsentTicket.grant_of(ticket).ok_or_else(stale)?;
        let mut stored = self.find(id).await?.ok_or_else(stale)?;
        let grant = &mut stored.grant;
        if !matches!(grant.stage, Stage::AwaitsConsent { ticket: own } if own == ticket_digest(ticket, browser))
        {
            return Err(stale());
        }
        if !allows {
            self.store.delete(grant).await?;
            return Ok(Decided {
                location: self.answer(grant, "error", "access_denied")?,
                consenter: None,
            });
        }

        let code = Kind::Code.generate(id);
        grant.stage = Stage::AwaitsExchange {
            code: Digest::of(&code),
        };
        grant.expires_at_ms = time::ms_from_now(CODE_LIFETIME);
        if !self.store.replace(&stored).await? {
            return Err(stale());
        }
        // The code leaves only once the consent has its record.
        self.record(&stored.grant, request_id, "grants.create", None)
            .await?;
        let consenter = self
            .kms
            .wrap_as_text(consenter_binding(), &id, IDLE_LIFETIME)?;
        Ok(Decided {
            location: self.answer(&stored.grant, "code", &code)?,
            consenter: Some(consenter),
        })
    }

    /// Who was given that mark, for as long as their grant lasts.
    #[boxed]
    pub async fn consenter(&self, mark: &str) -> Result<Option<Identity>> {
        let Some(id) = self.kms.unwrapped_text::<String>(consenter_binding(), mark) else {
            return Ok(None);
        };
        Ok(self.find(&id).await?.map(|stored| stored.grant.identity()))
    }

    fn answer(&self, grant: &Grant, name: &str, value: &str) -> Result<String> {
        let request = grant.request.as_ref().ok_or_else(stale)?;
        let mut url = Url::parse(&request.redirect_uri).map_err(Error::internal)?;
        url.query_pairs_mut()
            .append_pair(name, value)
            .extend_pairs(request.state.iter().map(|state| ("state", state)))
            .append_pair("iss", &self.settings.public_url);
        Ok(url.into())
    }
}
