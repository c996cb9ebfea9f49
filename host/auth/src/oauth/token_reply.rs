//! Reads a token endpoint's reply as servers really send it.

use serde_json::{Map, Value};

/// These say that the server may answer otherwise in a moment.
const PASSING_ERRORS: [&str; 3] = ["server_error", "slow_down", "temporarily_unavailable"];

#[derive(Debug, PartialEq, Eq)]
pub enum TokenReply {
    Issued {
        access_token: String,
        refresh_token: Option<String>,
        /// In seconds.
        expires_in: Option<u64>,
    },
    /// With its `error`, under whatever status.
    Refused(String),
    Unavailable,
}

impl TokenReply {
    /// JSON, or a form. An optional field that cannot be read is taken as absent.
    pub fn read(status: u16, body: &[u8]) -> Self {
        let as_form = || {
            url::form_urlencoded::parse(body)
                .map(|(name, value)| (name.into_owned(), value.into()))
                .collect()
        };
        let fields: Map<String, Value> =
            serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body))
                .unwrap_or_else(|_| as_form());
        let text = |name: &str| {
            Some(fields.get(name)?.as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
        };
        if let (200..300, Some(access_token)) = (status, text("access_token")) {
            let seconds = fields
                .get("expires_in")
                .and_then(Value::as_f64)
                .or_else(|| text("expires_in")?.parse().ok());
            return Self::Issued {
                access_token,
                refresh_token: text("refresh_token"),
                expires_in: seconds
                    .filter(|seconds| *seconds >= 0.0)
                    .map(|seconds| seconds.min(1e10) as u64),
            };
        }
        match text("error") {
            Some(error)
                if status < 500 && status != 429 && !PASSING_ERRORS.contains(&error.as_str()) =>
            {
                Self::Refused(error)
            }
            _ => Self::Unavailable,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_is_known_under_any_status_but_an_outage_s() {
        for status in [200, 400, 403] {
            assert_eq!(
                TokenReply::read(status, b"error=dead"),
                TokenReply::Refused("dead".to_owned())
            );
        }
        for (status, body) in [
            (503, r#"{"error":"dead"}"#),
            (429, r#"{"error":"dead"}"#),
            (400, r#"{"error":"slow_down"}"#),
            (403, "<html>"),
        ] {
            assert_eq!(
                TokenReply::read(status, body.as_bytes()),
                TokenReply::Unavailable
            );
        }
    }

    proptest! {
        #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_optional_field_loses_a_token(
            name in "expires_in|scope|token_type|refresh_token|id_token",
            value in prop::sample::select(vec![json!(null), json!(-1), json!(1e300), json!("x"), json!(["a"]), json!({}), json!(true)]),
        ) {
            let reply = TokenReply::read(200, json!({ "access_token": "t", name: value }).to_string().as_bytes());
            let is_kept = matches!(reply, TokenReply::Issued { access_token, .. } if access_token == "t");
            prop_assert!(is_kept);
        }
    }
}
