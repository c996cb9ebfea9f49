//! What handlers take from a request. Each refusal is a problem body that names its cause.

mod body;
mod caller;
mod target;

use std::sync::Arc;

pub use self::body::{
    BodyFields, Component, JsonBody, OptionalJsonBody, Unread, Upload, check_depth, parse_json,
    read_body, read_org_file, read_upload,
};
pub use self::caller::{Auth, Authenticator, PROJECT_HEADER, Role, bearer_token, enter_project};
pub use self::target::{Flag, OrgQuery, Query, Segments};

/// Every request has one among its extensions.
#[derive(Clone)]
pub struct RequestId(pub Arc<str>);
