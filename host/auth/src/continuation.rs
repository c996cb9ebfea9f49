//! State that a source hands a caller between the rounds of one call. An upstream sees a whole org as
//! one client, so it is the host that ties the state to the caller and the request.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use toolbay_model::{Caller, Code, Digest, Result, json};

use crate::Kms;

const LIFETIME: Duration = Duration::from_secs(3600);

/// The call that a state belongs to.
pub struct Round<'a> {
    pub caller: &'a Caller,
    pub name: &'a str,
    pub arguments: &'a str,
}

impl Round<'_> {
    fn binding(&self) -> Result<Digest> {
        // A client may write the same arguments another way the second time.
        let arguments = json::canonical(self.arguments).map_err(|error| {
            Code::InvalidArguments.because(format!("in the arguments, {error}"))
        })?;
        let identity = self.caller.identity();
        let scope = self.caller.scope();
        Ok(Digest::of_parts(&[
            "continuation",
            self.name,
            &arguments,
            &identity.auth,
            identity.user.as_str(),
            scope.org.as_str(),
            scope.project.as_str(),
        ]))
    }
}

pub struct Continuations {
    kms: Arc<Kms>,
}

impl Continuations {
    pub fn new(kms: Arc<Kms>) -> Arc<Self> {
        Arc::new(Self { kms })
    }

    pub fn seal(&self, round: &Round, state: &str) -> Result<String> {
        let wrapped = self.kms.wrap(round.binding()?, &state, LIFETIME)?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode(wrapped))
    }

    pub fn open(&self, round: &Round, sealed: &str) -> Result<String> {
        let wrapped = BASE64_URL_SAFE_NO_PAD.decode(sealed).unwrap_or_default();
        self.kms.unwrapped(round.binding()?, &wrapped).ok_or_else(|| {
            Code::InvalidRequest.because("`requestState` was altered, has expired or is another call's: start the call again without it")
        })
    }
}
