//! Sends a request: resolve, check, dial that address, and the same again on each redirect.

use std::collections::BTreeSet;
use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Method};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use toolbay_model::{Caller, Origin, parse_url};
use url::{Host, Url};

use crate::redaction::{Redactor, StreamRedactor};
use crate::{AddressPolicy, EgressError, Placeholders, Reach, Refusal, headers};

pub(crate) const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Node and uvicorn close an idle connection after five seconds. A request that crossed with that
/// would have an unknown outcome, and could not be retried.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// How long a reply that was dropped before its end may take to end, so that its connection is kept.
const LINGER: Duration = Duration::from_millis(250);

type Result<T, E = EgressError> = std::result::Result<T, E>;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    pub follow_redirects: bool,
    /// Does not follow a redirect that would make the request a GET.
    pub keep_method: bool,
}

/// What the sender may do.
pub struct Grant<'a> {
    pub origins: &'a BTreeSet<Origin>,
    pub reach: Reach,
    pub placeholders: &'a Placeholders,
    /// Set to tell the upstream who is calling.
    pub identity: Option<&'a Caller>,
    pub max_reply_bytes: usize,
}

pub struct Egress {
    /// The command line speaks for its user, so it may set the headers that say who is calling.
    pub(crate) keeps_identity_headers: bool,
    policy: Arc<AddressPolicy>,
    /// One for each case of the policy, as a resolver is told neither the port nor the sender, and a
    /// connection that was checked for one case must not be reused for another.
    clients: [[OnceLock<Result<reqwest::Client, String>>; 2]; 2],
}

struct Hop {
    method: Method,
    url: Url,
    origin: Origin,
    headers: HeaderMap,
    body: Bytes,
}

impl Egress {
    pub fn new(policy: AddressPolicy) -> Self {
        Self {
            keeps_identity_headers: false,
            policy: Arc::new(policy),
            clients: Default::default(),
        }
    }

    /// Tells at once of an origin that every request would be refused to. A name that does not
    /// resolve passes, as it may resolve later.
    pub async fn vet(&self, origin: &Origin, reach: Reach) -> Result<()> {
        let url = parse_url(origin.as_str()).map_err(|error| EgressError::Invalid(error.detail))?;
        let resolver = self.resolver(&url, reach);
        let verdict = match url.domain() {
            Some(name) => match tokio::time::timeout(Duration::from_secs(2), lookup(name)).await {
                Ok(Ok(addresses)) => resolver.permitted(addresses).map(drop),
                _ => Ok(()),
            },
            None => resolver.check_literal(&url),
        };
        verdict.map_err(|refusal| EgressError::Address(origin.clone(), refusal))
    }

    pub async fn send(&self, request: Request, grant: &Grant<'_>) -> Result<Response> {
        let redactor = grant.placeholders.redactor();
        let mut hop = first_hop(&request, grant, self.keeps_identity_headers)?;
        for redirects in 0..=MAX_REDIRECTS {
            let reply = self.dial(&hop, grant).await.map_err(|error| match error {
                // The first hop was answered, so something may have run.
                EgressError::Unreachable(origin, cause) if redirects > 0 => {
                    EgressError::Interrupted(origin, cause)
                }
                error => error,
            })?;
            let follows = request.follow_redirects
                && !(request.keep_method && hop.becomes_get(reply.status().as_u16()));
            match redirect_target(&reply).filter(|_| follows) {
                Some(target) => {
                    hop.follow(reply.status().as_u16(), &target, redactor.map(Arc::as_ref))?
                }
                None => {
                    return Ok(Response {
                        is_redirected: redirects > 0,
                        ..Response::new(reply, hop.origin, redactor, grant.max_reply_bytes)
                    });
                }
            }
        }
        Err(EgressError::TooManyRedirects(hop.origin))
    }

    async fn dial(&self, hop: &Hop, grant: &Grant<'_>) -> Result<reqwest::Response> {
        let origin = &hop.origin;
        if !grant.origins.contains(origin) {
            return Err(EgressError::NotGranted(origin.clone()));
        }
        let resolver = self.resolver(&hop.url, grant.reach);
        resolver
            .check_literal(&hop.url)
            .map_err(|refusal| EgressError::Address(origin.clone(), refusal))?;
        let client = self
            .client(resolver)
            .map_err(|cause| EgressError::Unreachable(origin.clone(), cause))?;
        let mut request = reqwest::Request::new(hop.method.clone(), hop.url.clone());
        request.headers_mut().clone_from(&hop.headers);
        if !hop.body.is_empty() {
            *request.body_mut() = Some(hop.body.clone().into());
        } else if matches!(hop.method, Method::POST | Method::PUT | Method::PATCH) {
            request.headers_mut().insert(CONTENT_LENGTH, 0.into());
        }
        client
            .execute(request)
            .await
            .map_err(|error| explain(error, origin))
    }

    fn resolver(&self, url: &Url, reach: Reach) -> CheckingResolver {
        let on_listener_port = url.port_or_known_default() == Some(self.policy.listener.port());
        CheckingResolver {
            policy: Arc::clone(&self.policy),
            on_listener_port,
            reach,
        }
    }

    fn client(&self, resolver: CheckingResolver) -> Result<&reqwest::Client, String> {
        let slot = &self.clients[usize::from(resolver.reach == Reach::Operator)]
            [usize::from(resolver.on_listener_port)];
        let built = slot.get_or_init(|| {
            reqwest::Client::builder()
                .dns_resolver(resolver)
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .connect_timeout(CONNECT_TIMEOUT)
                .pool_idle_timeout(IDLE_TIMEOUT)
                .user_agent(concat!("toolbay/", env!("CARGO_PKG_VERSION")))
                .build()
                .map_err(|error| root_cause(&error).to_string())
        });
        built.as_ref().map_err(Clone::clone)
    }
}

fn first_hop(request: &Request, grant: &Grant, keeps_identity_headers: bool) -> Result<Hop> {
    let invalid_method = |_| EgressError::Invalid("the method is not an HTTP token".to_owned());
    let method = Method::from_bytes(request.method.to_ascii_uppercase().as_bytes())
        .map_err(invalid_method)?;
    if matches!(method, Method::CONNECT | Method::TRACE) {
        return Err(EgressError::Invalid(format!(
            "the method {method} is not allowed"
        )));
    }
    let mut url = parse_url(&request.url).map_err(|error| EgressError::Invalid(error.detail))?;
    let origin = Origin::of(&url);
    if !grant.origins.contains(&origin) {
        return Err(EgressError::NotGranted(origin));
    }
    grant.placeholders.refuse_in(url.path().as_bytes())?;
    grant.placeholders.refuse_in(&request.body)?;
    if let Some(query) = grant
        .placeholders
        .fill_query(url.query().unwrap_or_default(), &origin)?
    {
        url.set_query(Some(&query));
    }
    let headers = headers::outgoing(
        &request.headers,
        &origin,
        grant.placeholders,
        grant.identity,
        keeps_identity_headers,
    )?;
    Ok(Hop {
        method,
        url,
        origin,
        headers,
        body: request.body.clone(),
    })
}

fn redirect_target(reply: &reqwest::Response) -> Option<Url> {
    let location = reply
        .headers()
        .get(LOCATION)
        .filter(|_| matches!(reply.status().as_u16(), 301..=303 | 307 | 308))?;
    reply.url().join(location.to_str().ok()?).ok()
}

impl Hop {
    fn becomes_get(&self, status: u16) -> bool {
        (status == 303 && !matches!(self.method, Method::GET | Method::HEAD))
            || (matches!(status, 301 | 302) && self.method == Method::POST)
    }

    fn follow(&mut self, status: u16, target: &Url, redactor: Option<&Redactor>) -> Result<()> {
        self.url = parse_url(target.as_str())
            .map_err(|error| EgressError::Invalid(format!("in a redirect, {error}")))?;
        let origin = Origin::of(&self.url);
        if origin != self.origin {
            if redactor.is_some_and(|redactor| redactor.finds(self.url.as_str())) {
                return Err(EgressError::RedirectLeaksSecret(self.origin.clone()));
            }
            self.headers = headers::without_credentials(&self.headers);
            self.origin = origin;
        }
        if self.becomes_get(status) {
            (self.method, self.body) = (Method::GET, Bytes::new());
            self.headers.remove(CONTENT_TYPE);
        }
        Ok(())
    }
}

#[derive(Clone)]
struct CheckingResolver {
    policy: Arc<AddressPolicy>,
    on_listener_port: bool,
    reach: Reach,
}

impl CheckingResolver {
    fn check(&self, address: IpAddr) -> Result<(), Refusal> {
        self.policy
            .check(address, self.on_listener_port, self.reach)
    }

    /// reqwest does not show an IP literal to the resolver.
    fn check_literal(&self, url: &Url) -> Result<(), Refusal> {
        match url.host() {
            Some(Host::Ipv4(address)) => self.check(address.into()),
            Some(Host::Ipv6(address)) => self.check(address.into()),
            _ => Ok(()),
        }
    }

    fn permitted(&self, mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Refusal> {
        let refusal = addresses
            .iter()
            .find_map(|address| self.check(address.ip()).err());
        addresses.retain(|address| self.check(address.ip()).is_ok());
        refusal
            .filter(|_| addresses.is_empty())
            .map_or(Ok(addresses), Err)
    }
}

impl Resolve for CheckingResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            Ok(Box::new(
                resolver
                    .permitted(lookup(name.as_str()).await?)?
                    .into_iter(),
            ) as Addrs)
        })
    }
}

async fn lookup(name: &str) -> std::io::Result<Vec<SocketAddr>> {
    Ok(tokio::net::lookup_host((name, 0)).await?.collect())
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, root_cause)
}

fn explain(error: reqwest::Error, origin: &Origin) -> EgressError {
    // The URL may hold a secret by now.
    let error = error.without_url();
    let cause = root_cause(&error);
    match cause.downcast_ref::<Refusal>() {
        Some(refusal) => EgressError::Address(origin.clone(), *refusal),
        None if error.is_connect() => EgressError::Unreachable(origin.clone(), cause.to_string()),
        None => EgressError::Interrupted(origin.clone(), cause.to_string()),
    }
}

/// A reply with its secrets taken out. Dropping it closes the connection.
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub url: String,
    pub origin: Origin,
    pub is_redirected: bool,
    body: Option<reqwest::Response>,
    redactor: Option<StreamRedactor>,
    received: usize,
    max_bytes: usize,
}

impl Response {
    fn new(
        reply: reqwest::Response,
        origin: Origin,
        redactor: Option<&Arc<Redactor>>,
        max_bytes: usize,
    ) -> Self {
        let clean = |bytes: &[u8]| match redactor {
            Some(redactor) => String::from_utf8_lossy(&redactor.whole(bytes)).into_owned(),
            None => String::from_utf8_lossy(bytes).into_owned(),
        };
        // Redaction can change the length.
        let headers = reply
            .headers()
            .iter()
            .filter(|(name, _)| redactor.is_none() || *name != CONTENT_LENGTH);
        Self {
            status: reply.status().as_u16(),
            headers: headers
                .map(|(name, value)| (clean(name.as_ref()), clean(value.as_bytes())))
                .collect(),
            url: clean(reply.url().as_str().as_bytes()),
            is_redirected: false,
            body: Some(reply),
            origin,
            redactor: redactor.cloned().map(StreamRedactor::new),
            received: 0,
            max_bytes,
        }
    }

    /// The next piece of the decoded body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>> {
        while let Some(body) = &mut self.body {
            let clean = match body
                .chunk()
                .await
                .map_err(|error| explain(error, &self.origin))?
            {
                Some(chunk) => self.admit(chunk)?,
                None => {
                    self.body = None;
                    self.redactor
                        .take()
                        .map(StreamRedactor::finish)
                        .unwrap_or_default()
                }
            };
            if !clean.is_empty() {
                return Ok(Some(clean));
            }
        }
        Ok(None)
    }

    /// The rest of the body.
    pub async fn bytes(&mut self) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend(chunk);
        }
        Ok(body)
    }

    fn admit(&mut self, chunk: Bytes) -> Result<Vec<u8>> {
        self.received += chunk.len();
        if self.received > self.max_bytes {
            self.body = None;
            return Err(EgressError::TooLarge(self.origin.clone(), self.max_bytes));
        }
        Ok(match &mut self.redactor {
            Some(redactor) => redactor.push(&chunk),
            None => chunk.into(),
        })
    }

    /// Lets go of a reply that is probably about to end, such as an event stream that has given its
    /// answer. Waiting for that end in the background keeps the connection for the next request.
    pub fn release(&mut self) {
        if let Some(mut body) = self.body.take() {
            tokio::spawn(async move { drop(tokio::time::timeout(LINGER, body.chunk()).await) });
        }
    }
}
