//! State that a source hands a caller between the rounds of one call. An upstream sees a whole org as
//! one client, so it is the host that ties the state to the caller and the request.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use toolbay_model::{Caller, Code, Digest, Result, json};

use crate::Plane;

const LIFETIME: Duration = Duration::from_secs(3600);

/// The call that a state belongs to.
pub struct Round<'a> {
    pub caller: &'a Caller,
    pub name: &'a str,
    pub arguments: &'a str,
}

impl Round<'_> {
    fn binding(&self) -> Digest {
        // A client may write the same arguments another way the second time.
        let arguments = json::canonical(self.arguments);
        let (identity, scope) = (self.caller.identity(), self.caller.scope());
        let who = [
            &*identity.auth,
            identity.user.as_str(),
            scope.org.as_str(),
            scope.project.as_str(),
        ];
        Digest::of_parts(&[["continuation", self.name, &arguments].as_slice(), &who].concat())
    }
}

impl Plane {
    pub fn seal_continuation(&self, round: &Round, state: &str) -> Result<String> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(self.kms.wrap(round.binding(), &state, LIFETIME)?))
    }

    pub fn open_continuation(&self, round: &Round, sealed: &str) -> Result<String> {
        self.kms.unwrapped(round.binding(), &BASE64_URL_SAFE_NO_PAD.decode(sealed).unwrap_or_default()).ok_or_else(
            || {
                Code::InvalidRequest.because(
                    "`requestState` was altered, has expired or is another call's: start the call again without it",
                )
            },
        )
    }
}
