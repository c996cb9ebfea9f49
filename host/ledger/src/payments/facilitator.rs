//! The x402 facilitator, which checks signatures and moves the money.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use toolbay_egress::{Answer, BoundSecret, Egress, EgressError, Keyring, Request};
use toolbay_model::{Code, Error, Origin, Result, Secret, SecretName, excerpt};

use super::signed::is_hex;

const MAX_REPLY_BYTES: usize = 64 * 1024;
const MAX_RETRIES: u32 = 3;
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const UNDECIDED: &str = "settlement_pending";

/// The token that prices are paid in, one for a dollar.
pub struct Asset {
    /// Of its EIP-712 domain.
    pub name: String,
    pub version: String,
    pub decimals: u8,
}

pub struct Facilitator {
    url: String,
    key: Option<Secret>,
    pub(super) network: String,
    pub(super) asset: String,
    pub(super) timeout: Duration,
}

pub(super) enum Settlement {
    /// With its transaction.
    Done(String),
    /// The facilitator's word that no money moved.
    Refused(String),
    /// The facilitator was not reached.
    NotSent,
    Undecided {
        reason: String,
        transaction: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Verified {
    is_valid: bool,
    invalid_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settled {
    success: bool,
    error_reason: Option<String>,
    transaction: Option<String>,
}

fn reason(given: Option<String>) -> String {
    given.map_or_else(
        || "no reason given".to_owned(),
        |reason| excerpt(&reason, 200),
    )
}

/// Whether the reason is a fault of the payment itself, which is found before any transaction is sent. Any other
/// may be a timeout of a transaction that then goes through.
fn precedes_broadcast(reason: &str) -> bool {
    let reason = reason.to_ascii_lowercase();
    let words: Vec<_> = reason
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .collect();
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let is_of_the_payment = has_any(&[
        "invalid",
        "insufficient",
        "unsupported",
        "expired",
        "nonce",
        "signature",
    ]);
    has_any(&["simulation"])
        || (is_of_the_payment && !has_any(&["transaction", "transfer", "receipt", "timeout"]))
}

pub(super) fn unavailable() -> Error {
    Code::RailUnavailable
        .because("the payment facilitator is not answering: nothing was charged, so try again")
}

impl Facilitator {
    pub fn new(
        url: &str,
        key: Option<Secret>,
        network: &str,
        asset: &str,
        timeout: Duration,
    ) -> Result<Self> {
        Origin::parse(url)?;
        if network
            .strip_prefix("eip155:")
            .is_none_or(|chain| chain.parse::<u64>().is_err())
        {
            return Err(Code::InvalidRequest
                .because("the network must be an EVM chain, such as eip155:8453"));
        }
        if !is_hex(asset, 40) {
            return Err(Code::InvalidRequest
                .because("the asset must be the token's address: 0x and 40 hex digits"));
        }
        let url = url.trim().trim_end_matches('/').to_owned();
        Ok(Self {
            url,
            key,
            network: network.to_owned(),
            asset: asset.to_owned(),
            timeout,
        })
    }

    /// What both of its routes take.
    pub(super) fn order(payload: Value, requirements: &Value) -> String {
        json!({ "x402Version": 2, "paymentPayload": payload, "paymentRequirements": requirements })
            .to_string()
    }

    /// A 429 says that nothing was done, so the request is made again.
    async fn post(&self, egress: &Egress, route: &str, order: &str) -> Result<Answer, EgressError> {
        let mut answer = self.post_once(egress, route, order).await?;
        for retry in 0..MAX_RETRIES {
            let wait = answer.retry_after.unwrap_or(FIRST_RETRY * (1 << retry));
            if answer.status != 429 || wait > LONGEST_WAIT {
                break;
            }
            tokio::time::sleep(wait).await;
            answer = self.post_once(egress, route, order).await?;
        }
        Ok(answer)
    }

    async fn post_once(
        &self,
        egress: &Egress,
        route: &str,
        order: &str,
    ) -> Result<Answer, EgressError> {
        let bound = |value| {
            Some(BoundSecret {
                name: SecretName::parse("key").ok()?,
                value,
                origins: [Origin::parse(&self.url).ok()?].into(),
            })
        };
        let key = Keyring::new(self.key.clone().and_then(bound).into_iter().collect())?;
        let request = Request::post_json(format!("{}/{route}", self.url), order.to_owned());
        let answer = egress
            .exchange(request, key, MAX_REPLY_BYTES, self.timeout)
            .await;
        answer.inspect_err(|error| tracing::warn!(%error, route, "the facilitator did not answer"))
    }

    /// Gives the reason when the payment is no good.
    pub(super) async fn verify(&self, egress: &Egress, order: &str) -> Result<Result<(), String>> {
        let Answer { status, body, .. } =
            self.post(egress, "verify", order)
                .await
                .map_err(|error| match error {
                    EgressError::Moved(..) => Code::RailUnavailable.because(format!(
                        "nothing was charged, and the operator must set TOOLBAY_X402_FACILITATOR anew: {error}"
                    )),
                    _ => unavailable(),
                })?;
        match serde_json::from_slice(&body) {
            Ok(Verified { is_valid: true, .. }) if status < 300 => Ok(Ok(())),
            Ok(Verified {
                is_valid: false,
                invalid_reason,
            }) if status < 500 && status != 429 => Ok(Err(reason(invalid_reason))),
            _ => {
                tracing::warn!(
                    status,
                    body = excerpt(&String::from_utf8_lossy(&body), 300),
                    "the facilitator gave no verdict"
                );
                Err(unavailable())
            }
        }
    }

    /// Asks again only when the facilitator says that its transaction is under way, which it then waits for.
    pub(super) async fn settle(&self, egress: &Egress, order: &str) -> Settlement {
        let first = self.settle_once(egress, order).await;
        if matches!(&first, Settlement::Undecided { reason, .. } if reason == UNDECIDED)
            && let done @ Settlement::Done(_) = self.settle_once(egress, order).await
        {
            return done;
        }
        first
    }

    async fn settle_once(&self, egress: &Egress, order: &str) -> Settlement {
        let undecided = |reason| Settlement::Undecided {
            reason,
            transaction: None,
        };
        let Answer { status, body, .. } = match self.post(egress, "settle", order).await {
            Ok(Answer { status: 429, .. }) => return Settlement::NotSent,
            Ok(answer) => answer,
            Err(EgressError::Interrupted(..) | EgressError::TooLarge(..)) => {
                return undecided("the facilitator gave no answer".to_owned());
            }
            Err(_) => return Settlement::NotSent,
        };
        let Ok(Settled {
            success,
            error_reason,
            transaction,
        }) = serde_json::from_slice(&body)
        else {
            return undecided(format!(
                "the facilitator answered HTTP {status} with no verdict"
            ));
        };
        let reason = reason(error_reason);
        let transaction = transaction
            .filter(|hash| !hash.is_empty())
            .map(|hash| excerpt(&hash, 200));
        match success {
            true if status < 300 => Settlement::Done(transaction.unwrap_or_default()),
            false if status < 500 && transaction.is_none() && precedes_broadcast(&reason) => {
                Settlement::Refused(reason)
            }
            _ => Settlement::Undecided {
                reason,
                transaction,
            },
        }
    }
}
