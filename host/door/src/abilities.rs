//! What a client has said that it can do.

use indexmap::IndexMap;
use serde_json::json;
use serde_json::value::RawValue;
use toolbay_calls::Modes;

use crate::json::{is_object, members_of, to_raw};

pub const APPS: &str = "io.modelcontextprotocol/ui";
pub const TASKS: &str = "io.modelcontextprotocol/tasks";
/// An upstream's requests for these can go to a client in place of a result.
const RELAYED: [&str; 3] = ["elicitation", "sampling", "roots"];

#[derive(Default)]
pub struct Abilities {
    pub modes: Modes,
    pub shows_apps: bool,
    pub takes_tasks: bool,
    /// What an upstream is told of them.
    pub relayed: IndexMap<String, Box<RawValue>>,
}

impl Abilities {
    pub fn declared_in(capabilities: Option<&RawValue>) -> Self {
        let declared = capabilities.map(members_of).unwrap_or_default();
        let mut extensions = declared
            .get("extensions")
            .copied()
            .map(members_of)
            .unwrap_or_default();
        extensions
            .retain(|name, settings| [APPS, TASKS].contains(&name.as_str()) && is_object(settings));
        let elicitation = declared
            .get("elicitation")
            .copied()
            .filter(|modes| is_object(modes))
            .map(members_of);
        let urls = elicitation
            .as_ref()
            .is_some_and(|modes| modes.contains_key("url"));
        // To name no mode is to take forms.
        let forms = elicitation.is_some_and(|modes| modes.contains_key("form") || !urls);

        let relayed = declared
            .into_iter()
            .filter(|(name, _)| RELAYED.contains(&name.as_str()));
        let mut relayed: IndexMap<_, _> = relayed
            .map(|(name, settings)| (name, settings.to_owned()))
            .collect();
        if !extensions.is_empty() {
            relayed.insert("extensions".to_owned(), to_raw(&extensions));
        }
        Self {
            modes: Modes { forms, urls },
            shows_apps: extensions.contains_key(APPS),
            takes_tasks: extensions.contains_key(TASKS),
            relayed,
        }
    }

    /// A legacy client declares them once. They end its session's id, so that any host knows them.
    pub fn session_ending(&self) -> String {
        let words = [
            (self.modes.forms, "-forms"),
            (self.modes.urls, "-urls"),
            (self.shows_apps, "-apps"),
        ];
        words
            .into_iter()
            .filter_map(|(has, word)| has.then_some(word))
            .collect()
    }

    pub fn of_session(id: &str) -> Self {
        let has = |word| id.split('-').skip(1).any(|own| own == word);
        let modes = Modes {
            forms: has("forms"),
            urls: has("urls"),
        };
        let elicitation = match (modes.forms, modes.urls) {
            (false, false) => None,
            (true, false) => Some(json!({ "form": {} })),
            (false, true) => Some(json!({ "url": {} })),
            (true, true) => Some(json!({ "form": {}, "url": {} })),
        };
        let relayed = elicitation
            .iter()
            .map(|modes| ("elicitation".to_owned(), to_raw(modes)))
            .collect();
        Self {
            modes,
            shows_apps: has("apps"),
            takes_tasks: false,
            relayed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_s_id_keeps_what_was_declared() {
        for (capabilities, forms, urls, apps) in [
            (json!({}), false, false, false),
            (json!({ "elicitation": null }), false, false, false),
            (json!({ "elicitation": {} }), true, false, false),
            (json!({ "elicitation": { "url": {} } }), false, true, false),
            (
                json!({ "elicitation": { "form": {}, "url": {} }, "extensions": { APPS: {} } }),
                true,
                true,
                true,
            ),
        ] {
            let ending = Abilities::declared_in(Some(&to_raw(&capabilities))).session_ending();
            let kept = Abilities::of_session(&format!("0123abcd{ending}"));
            assert_eq!(
                (kept.modes, kept.shows_apps),
                (Modes { forms, urls }, apps),
                "{capabilities}"
            );
        }
    }
}
