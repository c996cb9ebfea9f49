//! The mocks that a fixture's installs point at. Secrets and pins are bound to origins, so these
//! come back at fixed addresses, which one test at a time may hold.

use std::fs::File;
use std::future::ready;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{authorization, web};
use crate::eventually;
use crate::facilitator::{ASSET, Facilitator, NETWORK};
use crate::mock::{Mock, Port, Seen};
use crate::upstream::{Era, Upstream, reply, tool};

/// An address on loopback that nothing else uses. The ports are below those that the system hands out.
const ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
const OPEN_SERVER_PORT: u16 = 17701;
const GUARDED_SERVER_PORT: u16 = 17702;
const AUTHORITY_PORT: u16 = 17703;
const WEB_PORT: u16 = 17704;

pub struct Services {
    /// An MCP server that takes any caller. A call's text is the path that it was sent to.
    pub open_server: Upstream,
    /// An MCP server that wants a token, even to list its one tool, `whoami`.
    pub guarded_server: Upstream,
    pub authority: Mock,
    pub web: Mock,
    pub facilitator: Facilitator,
    document: Arc<Mutex<Value>>,
    egress_allow: String,
    _lock: File,
}

/// What the open server lists.
pub fn tools() -> Vec<Value> {
    ["work", "drifted", "off", "limited", "upfront", "afterwards"]
        .map(tool)
        .into()
}

/// The addresses are the machine's, so the lock is shared with every checkout on it.
fn lock_addresses() -> File {
    let path = std::env::temp_dir().join("toolbay-release-fixtures.lock");
    // Another user's file can be locked, though not written.
    let file = File::open(&path).or_else(|_| File::create(&path)).unwrap();
    file.lock().unwrap();
    file
}

/// The last holder's servers close a moment after it gives up the lock.
async fn claim(port: u16) -> Port {
    let address = SocketAddr::from((ADDRESS, port));
    let mut claimed = None;
    eventually(&format!("{address} is free"), async || {
        claimed = Port::at(address).ok();
        claimed.is_some()
    })
    .await;
    claimed.unwrap()
}

impl Services {
    /// Waits until no other test holds the addresses.
    pub async fn start() -> Self {
        let lock = tokio::task::spawn_blocking(lock_addresses).await.unwrap();

        let open_server = Upstream::on(claim(OPEN_SERVER_PORT).await, Era::Modern, &tools());
        let authority = Mock::on(claim(AUTHORITY_PORT).await, |request| {
            ready(authorization::answer(&request))
        });

        let port = claim(GUARDED_SERVER_PORT).await;
        let guarded_server = Upstream::on(port, Era::Modern, &[tool("whoami")]);
        let issuer = authority.url.clone();
        guarded_server.guard(move |request| authorization::guard(request, &issuer));

        let document = Arc::new(Mutex::new(web::document()));
        let served = Arc::clone(&document);
        let web = Mock::on(claim(WEB_PORT).await, move |request| {
            ready(web::answer(&request, &served.lock()))
        });

        let services = Self {
            open_server,
            guarded_server,
            authority,
            web,
            facilitator: Facilitator::start(),
            document,
            egress_allow: format!("127.0.0.1/32,{ADDRESS}/32"),
            _lock: lock,
        };
        services.answer_calls();
        services
    }

    /// Gives the open server its usual conduct.
    pub fn answer_calls(&self) {
        self.open_server.on_call(|request| {
            let result = json!({ "content": [{ "type": "text", "text": request.path() }] });
            ready(reply(&request, &result.to_string()))
        });
    }

    /// Changes what `/openapi.json` serves.
    pub fn edit_document(&self, edit: impl FnOnce(&mut Value)) {
        edit(&mut self.document.lock());
    }

    /// The latest request to `web` with that path.
    #[track_caller]
    pub fn web_request(&self, path: &str) -> Seen {
        let mut seen = self.web.seen();
        seen.retain(|request| request.path() == path);
        assert!(!seen.is_empty(), "nothing was sent to {path}");
        seen.pop().unwrap()
    }

    /// The settings of a host that uses these services.
    pub fn settings(&self) -> Vec<(&str, &str)> {
        vec![
            ("EGRESS_ALLOW", &self.egress_allow),
            ("FEE_CENTS", "2"),
            ("MODEL_URL", &self.web.url),
            ("MODEL_NAME", "small"),
            ("X402_FACILITATOR", self.facilitator.url()),
            ("X402_NETWORK", NETWORK),
            ("X402_ASSET", ASSET),
        ]
    }
}
