//! What handlers take from a request. Each refusal is a problem body that names its cause.

mod body;
mod caller;
mod precondition;
mod request_id;
mod target;

pub use self::body::{
    BodyFields, Component, JsonBody, OptionalJsonBody, Unread, Upload, check_depth, parse_json,
    read_body, read_org_file, read_small_body, read_upload,
};
pub use self::caller::{
    Auth, Authenticator, PROJECT_HEADER, Role, Viewer, bearer_token, enter_project,
};
pub use self::precondition::{Conditional, PRECONDITION_HEADERS};
pub use self::request_id::{REQUEST_ID_HEADER, RequestId};
pub use self::target::{Flag, OrgQuery, Query, Segments};
