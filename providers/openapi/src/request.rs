//! From a binding and arguments to a request. Each argument is escaped for its slot, and stays in it.

use base64::prelude::{BASE64_STANDARD, Engine};
use toolbay_sdk::http::Request;
use toolbay_sdk::{Context, Failure, Result};

use crate::argument::{Members, as_pairs, in_one_piece, join_pairs, percent_encoded};
use crate::binding::{Binding, Carrier, Credential, Place};
use crate::body;

#[derive(Default)]
struct Slots {
    query: Vec<(String, String)>,
    headers: Vec<(String, String)>,
    cookies: Vec<(String, String)>,
}

pub fn build(binding: &Binding, arguments: &Members, context: &Context) -> Result<Request> {
    let mut slots = Slots::default();
    for parameter in &binding.parameters {
        let Some(value) = arguments
            .get(&parameter.argument)
            .filter(|value| value.get() != "null")
        else {
            continue;
        };
        let (name, style) = (&parameter.name, parameter.style);
        let pairs = match parameter.place {
            Place::Query => &mut slots.query,
            Place::Cookie => &mut slots.cookies,
            Place::Header => {
                slots.headers.push((
                    name.clone(),
                    in_one_piece(name, value, style, str::to_owned)?,
                ));
                continue;
            }
            Place::Path | Place::FormData => continue,
        };
        for (key, value) in as_pairs(name, value, style, percent_encoded)? {
            if key != percent_encoded(name) && is_spoken_for(binding, parameter.place, &key) {
                return Err(Failure::new(
                    "invalid_arguments",
                    format!(
                        "`{}` has the member `{key}`, which is another parameter",
                        parameter.argument
                    ),
                ));
            }
            pairs.push((key, value));
        }
    }
    for (carrier, secret) in choose_credentials(&binding.security, context) {
        slots.add_credential(carrier, &context.secrets[secret]);
    }

    let mut url = format!("{}{}", binding.server, fill_path(binding, arguments)?);
    if !slots.query.is_empty() {
        url = format!(
            "{url}{}{}",
            if url.contains('?') { '&' } else { '?' },
            join_pairs(&slots.query, "&")
        );
    }
    slots.headers.extend(
        (!slots.cookies.is_empty())
            .then(|| ("cookie".to_owned(), join_pairs(&slots.cookies, "; "))),
    );
    let request =
        Request::new(&binding.method, url).header("accept", "application/json, */*;q=0.8");
    body::attach(
        slots
            .headers
            .into_iter()
            .fold(request, |request, (name, value)| {
                request.header(name, value)
            }),
        binding,
        arguments,
    )
}

/// The first alternative that can be met, and before that one that acts as the caller. A secret named `secret` meets any
/// alternative of one scheme, a bearer token's first.
fn choose_credentials<'a>(
    alternatives: &'a [Vec<Credential>],
    context: &Context,
) -> Vec<(&'a Carrier, &'a str)> {
    let by_name = alternatives.iter().map(|all| {
        all.iter()
            .map(|each| (&each.carrier, each.secret.as_str()))
            .collect()
    });
    let mut alone: Vec<_> = alternatives
        .iter()
        .filter(|all| all.len() == 1)
        .map(|all| &all[0].carrier)
        .collect();
    alone.sort_by_key(|carrier| !matches!(carrier, Carrier::Bearer));
    let met = by_name
        .chain(alone.into_iter().map(|carrier| vec![(carrier, "secret")]))
        .filter(|all: &Vec<(_, &str)>| {
            !all.is_empty()
                && all
                    .iter()
                    .all(|(_, name)| context.secrets.contains_key(*name))
        });
    met.min_by_key(|all| {
        !all.iter()
            .any(|(_, name)| context.own_secrets.iter().any(|own| own == name))
    })
    .unwrap_or_default()
}

impl Slots {
    fn add_credential(&mut self, carrier: &Carrier, placeholder: &str) {
        let (slot, name, value) = match carrier {
            Carrier::Bearer => (
                &mut self.headers,
                "authorization".to_owned(),
                format!("Bearer {placeholder}"),
            ),
            // The secret is the whole `user:password`.
            Carrier::Basic => (
                &mut self.headers,
                "authorization".to_owned(),
                format!("Basic {}", BASE64_STANDARD.encode(placeholder)),
            ),
            Carrier::Key(Place::Query, name) => (
                &mut self.query,
                percent_encoded(name),
                placeholder.to_owned(),
            ),
            Carrier::Key(Place::Cookie, name) => (
                &mut self.cookies,
                percent_encoded(name),
                placeholder.to_owned(),
            ),
            Carrier::Key(_, name) => (&mut self.headers, name.clone(), placeholder.to_owned()),
        };
        slot.push((name, value));
    }
}

/// An exploded object's members become parameters, and must not pose as the others.
fn is_spoken_for(binding: &Binding, place: Place, key: &str) -> bool {
    let parameters = binding
        .parameters
        .iter()
        .map(|parameter| (parameter.place, &parameter.name));
    let credentials = binding
        .security
        .iter()
        .flatten()
        .filter_map(|credential| match &credential.carrier {
            Carrier::Key(place, name) => Some((*place, name)),
            _ => None,
        });
    parameters
        .chain(credentials)
        .any(|(at, name)| at == place && percent_encoded(name) == key)
}

fn fill_path(binding: &Binding, arguments: &Members) -> Result<String> {
    let fill = |segment: &str| {
        let mut filled = segment.to_owned();
        for parameter in binding
            .parameters
            .iter()
            .filter(|parameter| parameter.place == Place::Path)
        {
            let slot = format!("{{{}}}", parameter.name);
            let Some(value) = arguments
                .get(&parameter.argument)
                .filter(|_| segment.contains(&slot))
            else {
                continue;
            };
            let text = in_one_piece(&parameter.name, value, parameter.style, percent_encoded)?;
            filled = filled.replace(&slot, &text);
            // A URL has no way to say these: even escaped, they would lead to another path.
            if text.is_empty() || matches!(filled.split('?').next(), Some("." | "..")) {
                return Err(Failure::new(
                    "invalid_arguments",
                    format!("`{}` cannot be empty, `.` or `..`", parameter.argument),
                ));
            }
        }
        Ok(filled)
    };
    Ok(binding
        .path
        .split('/')
        .map(fill)
        .collect::<Result<Vec<_>>>()?
        .join("/"))
}
