//! JSON-RPC's errors.

use axum::http::StatusCode;
use axum::response::Response;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolbay_model::{Class, Code, Error, excerpt};

use super::envelope::Era;
use super::refusal;
use super::rpc::JSON_RPC_VERSION;
use crate::reply::json_response;
use crate::rounds::upstream_error;

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
const INTERNAL_ERROR: i64 = -32603;
/// Of the legacy era alone.
const RESOURCE_NOT_FOUND: i64 = -32002;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;

#[derive(Debug, Clone, Serialize)]
pub struct RpcError {
    #[serde(skip)]
    status: StatusCode,
    /// What the audit log gives as the reason.
    #[serde(skip)]
    cause: Code,
    code: i64,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<Value>>,
}

#[derive(Serialize)]
pub struct ErrorMessage<'a> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a RawValue>,
    error: &'a RpcError,
}

impl RpcError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::OK,
            cause: Code::InvalidRequest,
            code,
            message: message.into(),
            data: None,
        }
    }

    pub fn bad_request(code: i64, message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            ..Self::new(code, message)
        }
    }

    pub fn method_not_found(method: &str, era: Era) -> Self {
        let message = format!(
            "there is no method {:?}: this server offers tools, prompts, resources, skills and tasks",
            excerpt(method, 100)
        );
        let mut error = Self::new(METHOD_NOT_FOUND, message);
        // To a legacy client a 404 would mean that its session has ended.
        if era == Era::Modern {
            error.status = StatusCode::NOT_FOUND;
        }
        error
    }

    pub fn no_resource(era: Era, uri: &str, message: String) -> Self {
        let code = match era {
            Era::Legacy => RESOURCE_NOT_FOUND,
            Era::Modern => INVALID_PARAMS,
        };
        Self::new(code, message).with_data(json!({ "uri": excerpt(uri, 1000) }))
    }

    /// For a failed request that has no form of result for a failure.
    pub fn describing(error: &Error) -> Self {
        let is_about_the_request = match upstream_error(error) {
            Some(upstream) => upstream["code"] == INVALID_PARAMS,
            None => {
                matches!(
                    error.code.class(),
                    Class::Invalid | Class::Denied | Class::Payment
                ) || error.extra.source_code.as_deref() == Some(Code::InvalidArguments.as_str())
            }
        };
        let mut data = json!({ "toolbay/error": refusal::described(error) });
        if let Some(terms) = &error.extra.payment_required {
            data["paymentRequired"] = terms.clone();
        }
        Self::new(
            if is_about_the_request {
                INVALID_PARAMS
            } else {
                INTERNAL_ERROR
            },
            error.detail.clone(),
        )
        .with_data(data)
    }

    pub fn with_data(self, data: Value) -> Self {
        Self {
            data: Some(Box::new(data)),
            ..self
        }
    }

    /// As the audit log records it.
    pub fn as_refusal(&self) -> Error {
        self.cause.because(self.message.clone())
    }

    pub fn as_message<'a>(&'a self, id: Option<&'a RawValue>) -> ErrorMessage<'a> {
        ErrorMessage {
            jsonrpc: JSON_RPC_VERSION,
            id,
            error: self,
        }
    }

    pub fn into_response(self, id: Option<&RawValue>) -> Response {
        json_response(self.status, &self.as_message(id))
    }
}

impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        let code = match error.code.class() {
            Class::Invalid | Class::Denied | Class::Payment | Class::Source => INVALID_PARAMS,
            Class::Host | Class::Outage => INTERNAL_ERROR,
        };
        Self {
            cause: error.code,
            ..Self::new(code, error.detail)
        }
    }
}
