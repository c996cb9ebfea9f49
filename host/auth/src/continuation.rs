//! State that a source hands a caller between the rounds of one call. An upstream sees a whole org as
//! one client, so it is the host that ties the state to the caller and the request.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolbay_model::{Caller, Code, Digest, Giver, Result, json};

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

/// What a `requestState` stands for.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum RoundState {
    /// The source's own state, if it gave one, with which it is called again.
    OfSource(Option<String>),
    /// The call is still running, and waits for the answers.
    Waiting { call: String },
    /// The source refused until some pages had been visited, and is called afresh.
    AfterPages { pages: usize },
}

/// A URI that a result gave to one caller.
pub struct Link<'a> {
    pub caller: &'a Caller,
    pub giver: &'a Giver,
    pub uri: &'a str,
}

impl Link<'_> {
    fn binding(&self) -> Digest {
        let Giver { name, authority } = self.giver;
        Digest::of_parts(&[
            "link",
            &self.caller.owner().to_string(),
            name,
            authority,
            self.uri,
        ])
    }
}

pub struct Continuations {
    kms: Arc<Kms>,
}

impl Continuations {
    pub fn new(kms: Arc<Kms>) -> Arc<Self> {
        Arc::new(Self { kms })
    }

    pub fn tag_of(&self, link: &Link) -> String {
        self.kms.tag(link.binding())
    }

    pub fn was_given(&self, link: &Link, tag: &str) -> bool {
        self.kms.is_tag_of(link.binding(), tag)
    }

    pub fn seal(&self, round: &Round, state: &RoundState) -> Result<String> {
        self.kms.wrap_as_text(round.binding()?, &state, LIFETIME)
    }

    pub fn open(&self, round: &Round, sealed: &str) -> Result<RoundState> {
        self.kms.unwrapped_text(round.binding()?, sealed)
            .ok_or_else(|| {
                Code::InvalidRequest
                    .because("`requestState` was altered, has expired or is another call's: start the call again without it")
            })
    }
}
