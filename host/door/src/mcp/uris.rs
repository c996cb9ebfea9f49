//! Two servers may use the same URI, so a client gets each with its install in front.
//!
//! `file:///a` of `docs` becomes `toolbay://docs/file:///a`. A view must keep its scheme, so `ui://v` becomes `ui://docs/v`.
//! A URI in a result also carries, after the install, the proof that this caller was given it: `~<giver>~<tag>/`.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::value::RawValue;
use toolbay_auth::{Continuations, Link};
use toolbay_model::{Caller, Giver};

use crate::json::{members_of, to_long_raw, to_raw};

const OURS: &str = "toolbay://";
const VIEWS: &str = "ui://";

/// A JSON string that is one of our URIs, with the colon after it if it is a key.
/// A quote inside a string has a backslash before it.
static WHOLE_STRING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([:\[,]\s*")toolbay://([^/"]+)/(?:~[^/"]*/)?([^"\s]*"\s*:?)"#)
        .expect("the pattern is fixed")
});

#[derive(Debug, PartialEq, Eq)]
pub struct Routed<'a> {
    pub authority: &'a str,
    /// The giver and the tag.
    pub proof: Option<(&'a str, &'a str)>,
    /// As its source knows it.
    pub own: String,
}

fn join(authority: &str, proof: &str, own: &str) -> String {
    match own.strip_prefix(VIEWS) {
        Some(rest) => format!("{VIEWS}{authority}/{proof}{rest}"),
        None => format!("{OURS}{authority}/{proof}{own}"),
    }
}

pub fn listed(authority: &str, own: &str) -> String {
    join(authority, "", own)
}

pub fn split(uri: &str) -> Option<Routed<'_>> {
    let (scheme, rest) = uri
        .strip_prefix(OURS)
        .map(|rest| ("", rest))
        .or_else(|| Some((VIEWS, uri.strip_prefix(VIEWS)?)))?;
    let (authority, rest) = rest.split_once('/')?;
    let proven = rest
        .strip_prefix('~')
        .and_then(|rest| rest.split_once('/'))
        .and_then(|(proof, rest)| Some((proof.rsplit_once('~')?, rest)));
    Some(Routed {
        authority,
        proof: proven.map(|(proof, _)| proof),
        own: format!("{scheme}{}", proven.map_or(rest, |(_, rest)| rest)),
    })
}

pub fn may_be_in(arguments: &str) -> bool {
    arguments.contains(OURS)
}

/// A model gives a server's URIs back to that server's tools, which know them only as they were.
pub fn restored<'a>(arguments: &'a str, authority: &str) -> Cow<'a, str> {
    WHOLE_STRING.replace_all(arguments, |found: &Captures| {
        let is_a_value = !found[3].ends_with(':') && !found[3].contains("\\\"");
        if is_a_value && &found[2] == authority {
            format!("{}{}", &found[1], &found[3])
        } else {
            found[0].to_owned()
        }
    })
}

/// Rewrites the URIs in one result.
pub struct Links<'a> {
    pub continuations: &'a Continuations,
    pub caller: &'a Caller,
    pub giver: &'a Giver,
    /// For a read: the URI as its source knows it, and as the client wrote it.
    pub asked: Option<(&'a str, &'a str)>,
}

impl Links<'_> {
    /// `None` where there is nothing to rewrite.
    pub fn in_result(&self, result: &RawValue) -> Option<Box<RawValue>> {
        if !result.get().contains(r#""uri""#) {
            return None;
        }
        let in_block = |block: &RawValue| {
            self.in_uri_of(block)
                .or_else(|| change_member(block, "resource", |resource| self.in_uri_of(resource)))
        };
        let in_message = |message: &RawValue| change_member(message, "content", in_block);
        change_member(result, "content", |blocks| change_items(blocks, in_block))
            .or_else(|| {
                change_member(result, "contents", |contents| {
                    change_items(contents, in_block)
                })
            })
            .or_else(|| {
                change_member(result, "messages", |messages| {
                    change_items(messages, in_message)
                })
            })
    }

    fn in_uri_of(&self, object: &RawValue) -> Option<Box<RawValue>> {
        change_member(object, "uri", |uri| {
            Some(to_raw(
                &self.link(&serde_json::from_str::<String>(uri.get()).ok()?)?,
            ))
        })
    }

    /// A client fetches a web address for itself.
    fn link(&self, uri: &str) -> Option<String> {
        match self.asked {
            Some((own, as_written)) if own == uri => Some(as_written.to_owned()),
            _ if uri.starts_with("https://") || uri.starts_with("http://") => None,
            _ => {
                let tag = self.continuations.tag_of(&Link {
                    caller: self.caller,
                    giver: self.giver,
                    uri,
                });
                Some(join(
                    &self.giver.authority,
                    &format!("~{}~{tag}/", self.giver.name),
                    uri,
                ))
            }
        }
    }
}

fn change_member(
    object: &RawValue,
    name: &str,
    change: impl Fn(&RawValue) -> Option<Box<RawValue>>,
) -> Option<Box<RawValue>> {
    let mut members = members_of(object);
    let member = members.get_mut(name)?;
    let changed = change(member)?;
    *member = &changed;
    Some(to_long_raw(&members))
}

fn change_items(
    list: &RawValue,
    change: impl Fn(&RawValue) -> Option<Box<RawValue>>,
) -> Option<Box<RawValue>> {
    let items: Vec<&RawValue> = serde_json::from_str(list.get()).ok()?;
    let items: Vec<_> = items
        .into_iter()
        .map(|item| change(item).map_or(Cow::Borrowed(item), Cow::Owned))
        .collect();
    items
        .iter()
        .any(|item| matches!(item, Cow::Owned(_)))
        .then(|| to_long_raw(&items))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_uri_comes_back_as_it_was(own in "(ui://|file:///|toolbay://|urn:)[a-z]\\PC{0,30}", is_a_link: bool) {
            let uri = join("docs", if is_a_link { "~docs_find~0a1b/" } else { "" }, &own);
            let proof = is_a_link.then_some(("docs_find", "0a1b"));
            prop_assert_eq!(split(&uri), Some(Routed { authority: "docs", proof, own }));
        }

        #[test]
        fn only_a_whole_uri_of_that_install_is_restored(before in "[a-z\":, \\[]{1,8}") {
            let uri = "toolbay://docs/~docs_find~0a1b/file:///a";
            let arguments = |own| json!({ "own": [own], "text": format!("{before}{uri}"), "words": format!("{uri} and {before}"), uri: 1, "other": "toolbay://wiki/file:///a" }).to_string();
            prop_assert_eq!(restored(&arguments(uri), "docs").into_owned(), arguments("file:///a"));
        }
    }
}
