//! A server's refusal of a request, by HTTP status, JSON-RPC error or both.

use toolbay_sdk::http::Response;
use toolbay_sdk::{Failure, Result};

use crate::message::{self, Incoming, RpcError};

const EXCERPT_CHARACTERS: usize = 200;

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

    pub fn of_status(status: u16, words: &str) -> Self {
        Self {
            status,
            error: None,
            excerpt: words.to_owned(),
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

    pub fn words(&self) -> &str {
        self.error
            .as_ref()
            .map_or(&self.excerpt, |error| &error.message)
    }

    /// Whether the server has read the request and found fault with it alone, or asks for patience.
    pub fn is_about_the_request(&self) -> bool {
        self.status == 429
            || matches!(
                self.code(),
                Some(
                    message::INVALID_PARAMS
                        | message::HEADER_MISMATCH
                        | message::MISSING_CAPABILITY
                )
            )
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
