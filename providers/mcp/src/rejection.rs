//! A server's refusal of a request, by HTTP status, JSON-RPC error or both.

use toolbay_sdk::http::Response;
use toolbay_sdk::{Failure, Result};

use crate::message::{Incoming, RpcError};

const EXCERPT_CHARACTERS: usize = 200;
/// The specification answers a forgotten session with 404. Servers built on the reference examples
/// answer with 400, in these words.
const FORGOTTEN_SESSION_WORDINGS: [&str; 5] = [
    "no valid session",
    "invalid session id",
    "invalid or missing session",
    "session not found",
    "server not initialized",
];

#[derive(Debug)]
pub struct Rejection {
    pub status: u16,
    pub error: Option<RpcError>,
    /// The start of a body that held no JSON-RPC error.
    excerpt: String,
}

impl Rejection {
    pub fn of_error(status: u16, error: RpcError) -> Self {
        Self {
            status,
            error: Some(error),
            excerpt: String::new(),
        }
    }

    pub fn read(response: Response) -> Result<Self> {
        let status = response.status();
        let body = response.text()?;
        if let Ok(incoming) = serde_json::from_str::<Incoming>(&body)
            && let Some(error) = incoming.error
        {
            return Ok(Self::of_error(status, error));
        }
        Ok(Self {
            status,
            error: None,
            excerpt: body.trim().chars().take(EXCERPT_CHARACTERS).collect(),
        })
    }

    pub fn code(&self) -> Option<i64> {
        self.error.as_ref().map(|error| error.code)
    }

    pub fn says_session_is_forgotten(&self) -> bool {
        let message = match &self.error {
            Some(error) => error.message.to_ascii_lowercase(),
            None => self.excerpt.to_ascii_lowercase(),
        };
        let reason = message
            .trim_start_matches("bad request")
            .trim_start_matches([':', ' ']);
        match self.status {
            404 => true,
            400 => FORGOTTEN_SESSION_WORDINGS
                .iter()
                .any(|wording| reason.starts_with(wording)),
            _ => false,
        }
    }

    pub fn into_failure(self) -> Failure {
        let status = self.status;
        if matches!(status, 401 | 403) {
            return Failure::new(
                "upstream_refused",
                format!("the server answered HTTP {status}: check this server's secret"),
            );
        }
        match self.error {
            Some(error) => error.into_failure(),
            None => {
                let message = format!("the server answered HTTP {status} {}", self.excerpt);
                Failure::upstream(message.trim_end())
            }
        }
    }
}
