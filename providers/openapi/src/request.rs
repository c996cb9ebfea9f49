//! From a binding and arguments to a request. Each argument is escaped for its slot, and stays in it.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use toolbay_sdk::http::Request;
use toolbay_sdk::{Context, Failure, RawValue, Result, template};

use crate::argument::{
    Escape, Members, Pair, as_pairs, as_text, join_pairs, percent_encoded, with_reserved,
};
use crate::binding::{Binding, Carrier, Location, Parameter};
use crate::{body, security};

pub fn build(binding: &Binding, arguments: &Members, context: &Context) -> Result<Request> {
    let mut slots = Slots::default();
    for parameter in &binding.parameters {
        if let Some(value) = arguments.get(&parameter.argument)
            && value.get() != "null"
        {
            slots.add_argument(binding, parameter, value)?;
        }
    }
    for chosen in security::choose(&binding.security, context) {
        slots.add_credential(chosen.carrier, &context.secrets[chosen.secret]);
    }

    for (name, value) in &binding.headers {
        if let Some(missing) =
            template::names_in(value).find(|name| !context.secrets.contains_key(*name))
        {
            return Err(template::missing(missing));
        }
        // The config says how the API wants it, whatever the description does.
        slots
            .headers
            .retain(|header| !header.name.eq_ignore_ascii_case(name));
        slots.headers.push(Pair {
            name: name.clone(),
            value: template::fill(value.clone(), context),
        });
    }

    let mut url = format!("{}{}", binding.server, fill_path(binding, arguments)?);
    if !slots.query.is_empty() {
        url.push(if url.contains('?') { '&' } else { '?' });
        url += &join_pairs(&slots.query, "&");
    }
    let mut request = Request::new(&binding.method, url).keeping_method_unless_done();
    if !slots
        .headers
        .iter()
        .any(|header| header.name.eq_ignore_ascii_case("accept"))
    {
        request = request.header(
            "accept",
            binding
                .accept
                .as_deref()
                .unwrap_or("application/json, */*;q=0.8"),
        );
    }
    let (content_types, headers): (Vec<_>, Vec<_>) = slots
        .headers
        .into_iter()
        .partition(|header| header.name.eq_ignore_ascii_case("content-type"));
    let (cookie_headers, headers): (Vec<_>, Vec<_>) = headers
        .into_iter()
        .partition(|header| header.name.eq_ignore_ascii_case("cookie"));
    for header in headers {
        request = request.header(header.name, header.value);
    }
    let cookies = joined_cookies(&cookie_headers, slots.cookies);
    if !cookies.is_empty() {
        request = request.header("cookie", cookies);
    }
    body::attach(
        request,
        binding,
        arguments,
        content_types.last().map(|header| header.value.as_str()),
    )
}

/// Servers read one `Cookie` header. The config's or a credential's comes first, and replaces the parameters that it names.
fn joined_cookies(headers: &[Pair], mut parameters: Vec<Pair>) -> String {
    let given = headers.iter().flat_map(|header| header.value.split(';'));
    let mut cookies: Vec<_> = given.map(str::trim).collect();
    for (name, _) in cookies.iter().filter_map(|cookie| cookie.split_once('=')) {
        let escaped = percent_encoded(name.trim_end());
        parameters.retain(|parameter| parameter.name != escaped);
    }
    let of_parameters = join_pairs(&parameters, "; ");
    cookies.push(&of_parameters);
    cookies.retain(|cookie| !cookie.is_empty());
    cookies.join("; ")
}

#[derive(Default)]
struct Slots {
    query: Vec<Pair>,
    headers: Vec<Pair>,
    cookies: Vec<Pair>,
}

impl Slots {
    fn add_argument(
        &mut self,
        binding: &Binding,
        parameter: &Parameter,
        value: &RawValue,
    ) -> Result<()> {
        match parameter.location {
            Location::Query => self.query.extend(checked_pairs(binding, parameter, value)?),
            Location::Cookie => self
                .cookies
                .extend(checked_pairs(binding, parameter, value)?),
            Location::Header => self.headers.push(Pair {
                name: parameter.name.clone(),
                value: as_text(&parameter.name, value, parameter.style, str::to_owned)?,
            }),
            Location::Path | Location::FormData => {}
        }
        Ok(())
    }

    fn add_credential(&mut self, carrier: &Carrier, placeholder: &str) {
        let authorization = |value: String| Pair {
            name: "authorization".to_owned(),
            value,
        };
        let key = |name: String| Pair {
            name,
            value: placeholder.to_owned(),
        };
        match carrier {
            Carrier::Bearer => self
                .headers
                .push(authorization(format!("Bearer {placeholder}"))),
            Carrier::Basic => {
                // The secret is the whole `user:password`.
                let encoded = BASE64_STANDARD.encode(placeholder);
                self.headers.push(authorization(format!("Basic {encoded}")));
            }
            Carrier::Key(Location::Query, name) => self.query.push(key(percent_encoded(name))),
            Carrier::Key(Location::Cookie, name) => self.cookies.push(key(percent_encoded(name))),
            Carrier::Key(_, name) => self.headers.push(key(name.clone())),
        }
    }
}

/// An exploded object's members become parameters, and must not pose as the others.
fn checked_pairs(binding: &Binding, parameter: &Parameter, value: &RawValue) -> Result<Vec<Pair>> {
    let escape: Escape = if parameter.allows_reserved {
        with_reserved
    } else {
        percent_encoded
    };
    let pairs = as_pairs(&parameter.name, value, parameter.style, escape)?;
    let own_name = escape(&parameter.name);
    for Pair { name, .. } in &pairs {
        if *name != own_name && is_declared(binding, parameter.location, name) {
            return Err(Failure::new(
                "invalid_arguments",
                format!(
                    "`{}` has the member `{name}`, which is another parameter",
                    parameter.argument
                ),
            ));
        }
    }
    Ok(pairs)
}

fn is_declared(binding: &Binding, location: Location, encoded_name: &str) -> bool {
    let parameters = binding
        .parameters_in(location)
        .map(|parameter| parameter.name.as_str());
    let credentials = binding
        .security
        .iter()
        .flatten()
        .filter_map(|credential| credential.carrier.parameter_in(location));
    parameters
        .chain(credentials)
        .any(|name| name == percent_decode_str(encoded_name).decode_utf8_lossy())
}

fn fill_path(binding: &Binding, arguments: &Members) -> Result<String> {
    let mut segments = Vec::new();
    for segment in binding.path.split('/') {
        segments.push(fill_segment(segment, binding, arguments)?);
    }
    Ok(segments.join("/"))
}

fn fill_segment(segment: &str, binding: &Binding, arguments: &Members) -> Result<String> {
    let mut filled = segment.to_owned();
    for parameter in binding.parameters_in(Location::Path) {
        let slot = format!("{{{}}}", parameter.name);
        if !segment.contains(&slot) {
            continue;
        }
        let Some(value) = arguments.get(&parameter.argument) else {
            continue;
        };
        let text = as_text(&parameter.name, value, parameter.style, percent_encoded)?;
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
}
