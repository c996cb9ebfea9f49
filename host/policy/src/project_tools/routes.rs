//! From a URI, or from an app's own name for a tool, to what is listed.

use std::collections::BTreeMap;

use toolbay_index::IndexedTool;
use toolbay_model::{Code, InstallId, ItemKind, Result, ToolName, excerpt, uri_template};

use super::ProjectTools;
use crate::Decision;

const MAX_URI_BYTES: usize = 8192;

pub struct WantedUri<'a> {
    /// As its source knows it.
    pub uri: &'a str,
    /// Without one, a single install must have the URI.
    pub authority: Option<&'a str>,
    /// What is known to have given this caller a link to it.
    pub giver: Option<&'a str>,
}

/// What a read runs as.
#[derive(Clone)]
pub struct Route {
    pub install: InstallId,
    /// The resource or the template that the URI belongs to. Where there is none, it is the voucher.
    pub name: ToolName,
    /// What lets the caller read it although it is off: the tool whose view it is, or the giver of a link.
    pub voucher: Option<ToolName>,
}

fn uri_of(indexed: &IndexedTool) -> Option<&str> {
    indexed.place.as_ref()?.uri.as_deref()
}

fn has(indexed: &IndexedTool, uri: &str) -> bool {
    uri_of(indexed).is_some_and(|own| match indexed.tool.kind {
        ItemKind::Template => {
            uri.starts_with(own.split('{').next().unwrap_or_default())
                && uri_template::matches(own, uri)
        }
        _ => own == uri,
    })
}

/// Higher for what says more exactly that a URI is its own.
fn closeness(indexed: &IndexedTool) -> Option<usize> {
    match indexed.tool.kind {
        ItemKind::Resource => Some(usize::MAX),
        ItemKind::Template => uri_of(indexed).map(uri_template::fixed_length),
        ItemKind::Tool | ItemKind::Prompt => None,
    }
}

impl ProjectTools {
    fn is_callable(&self, indexed: &IndexedTool) -> bool {
        self.row(indexed)
            .is_some_and(|row| row.decision == Decision::Callable)
    }

    /// The call path checks the route again, so one is also given for what the caller can only be refused.
    pub fn route(&self, wanted: &WantedUri) -> Result<Option<Route>> {
        if wanted.uri.len() > MAX_URI_BYTES {
            return Err(
                Code::InvalidRequest.because(format!("a URI may have {MAX_URI_BYTES} bytes"))
            );
        }
        let giver = wanted.giver.and_then(|name| self.index.get(name));
        let having = self
            .index
            .items()
            .iter()
            .chain(self.index.tools_of_apps())
            .filter(|indexed| has(indexed, wanted.uri));
        let mut by_install = BTreeMap::<_, Vec<_>>::new();
        for indexed in having.chain(giver) {
            let install = &indexed.install;
            if install.needs.has_resources
                && wanted
                    .authority
                    .is_none_or(|authority| authority == install.authority())
            {
                by_install.entry(&install.id).or_default().push(indexed);
            }
        }
        let (mut open, closed): (Vec<_>, Vec<_>) = by_install
            .into_values()
            .partition(|rows| rows.iter().any(|indexed| self.is_callable(indexed)));
        if open.len() > 1 {
            let names: Vec<_> = open
                .iter()
                .map(|rows| rows[0].install.authority())
                .collect();
            return Err(Code::InvalidRequest.because(format!(
                "{:?} is a URI of {}: say which is meant",
                excerpt(wanted.uri, 200),
                names.join(" and of ")
            )));
        }
        let is_shown =
            |rows: &Vec<&IndexedTool>| rows.iter().any(|indexed| self.row(indexed).is_some());
        let rows = open.pop().or_else(|| closed.into_iter().find(is_shown));
        let Some(rows) = rows else { return Ok(None) };
        let owners = rows
            .iter()
            .copied()
            .filter(|indexed| closeness(indexed).is_some() && has(indexed, wanted.uri));
        let owner = owners.max_by_key(|indexed| closeness(indexed));
        if let Some(template) = owner.filter(|owner| owner.tool.kind == ItemKind::Template) {
            self.check_is_no_other_spelling(template, wanted.uri)?;
        }
        // A template does not vouch: what is listed by itself goes by its own activation.
        let is_giver =
            |indexed: &IndexedTool| giver.is_some_and(|giver| std::ptr::eq(giver, indexed));
        let voucher = rows.iter().copied().find(|indexed| {
            (indexed.tool.kind == ItemKind::Tool || is_giver(indexed)) && self.is_callable(indexed)
        });
        let runs_as = owner.or(voucher).unwrap_or(rows[0]);
        let voucher = match owner {
            Some(owner) => voucher.filter(|_| !self.is_callable(owner)),
            None => Some(runs_as),
        };
        Ok(Some(Route {
            install: runs_as.install.id.clone(),
            name: runs_as.tool.name.clone(),
            voucher: voucher.map(|indexed| indexed.tool.name.clone()),
        }))
    }

    /// A server may take it for a resource, or for a URI of a narrower template, whose own checks it would then have missed.
    fn check_is_no_other_spelling(&self, template: &IndexedTool, uri: &str) -> Result<()> {
        let takes_a_query = uri_of(template).is_some_and(|own| own.contains('?'));
        let ends = if takes_a_query {
            &['#'][..]
        } else {
            &['?', '#']
        };
        let plain = uri_template::plain(uri.split(ends).next().unwrap_or_default());
        let is_meant = |other: &IndexedTool| {
            uri_of(other)
                .map(uri_template::plain)
                .is_some_and(|own| match other.tool.kind {
                    ItemKind::Template => uri_template::matches(&own, &plain),
                    _ => own == plain,
                })
        };
        let mut narrower = self.index.items().iter().filter(|other| {
            other.install.id == template.install.id && closeness(other) > closeness(template)
        });
        if narrower.any(is_meant) {
            return Err(Code::InvalidRequest.because(format!(
                "{:?} is another spelling of a URI that is listed: write it as it is listed",
                excerpt(uri, 200)
            )));
        }
        Ok(())
    }

    /// A view calls a tool by its server's own name for it. That holds only where one callable tool of an app has the name.
    pub fn tool_of_an_app(&self, own_name: &str) -> Result<Option<ToolName>> {
        let installs: BTreeMap<_, _> = self
            .index
            .tools_of_apps()
            .map(|indexed| (&indexed.install.id, &indexed.install))
            .collect();
        let found = installs.into_values().filter_map(|install| {
            let indexed = self.index.get(install.listed_name(own_name).as_str())?;
            let is_for_apps = indexed.place.as_ref().is_none_or(|place| place.is_for_apps);
            (indexed.install.id == install.id
                && indexed.tool.kind == ItemKind::Tool
                && is_for_apps
                && self.is_callable(indexed))
            .then_some(&indexed.tool.name)
        });
        match Vec::from_iter(found)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only.clone())),
            [one, other, ..] => Err(Code::UnknownTool.because(format!(
                "`{one}` and `{other}` are both an app's `{own_name}`, so it is not known which is meant"
            ))),
        }
    }
}
