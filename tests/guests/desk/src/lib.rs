//! A plugin with a prompt, a template and a tool that asks.

use toolbay_sdk::questions::{self, Answer};
use toolbay_sdk::{
    Call, Completion, Item, Listing, NoConfig, Prompts, Provider, Reply, Resources, Result, Tool,
    Value, json,
};

struct Desk;

impl Provider for Desk {
    type Config = NoConfig;

    fn list_tools(_: NoConfig) -> Result<Listing> {
        let mut listing = Listing::from_iter([Tool::new("book", "Asks for a seat")]);
        listing.push_prompt(Item::new(
            &json!({ "name": "greet", "arguments": [{ "name": "name" }] }),
        )?);
        listing.push_template(Item::new(
            &json!({ "name": "note", "uriTemplate": "desk://notes/{id}" }),
        )?);
        Ok(listing)
    }

    fn call(_: Call) -> Result<Reply> {
        let form = json!({ "type": "object", "properties": { "seat": { "type": "string" } } });
        match questions::by_form::<Value>("Which seat?", &form)? {
            Answer::Accepted(content) => Reply::json(&content["seat"]),
            Answer::Declined | Answer::Cancelled => Reply::json(&Value::Null),
        }
    }
}

impl Prompts for Desk {
    fn get(call: Call) -> Result<Reply> {
        let arguments: Value = call.arguments()?;
        Reply::prompt(&format!(
            "Greet {}.",
            arguments["name"].as_str().unwrap_or("everybody")
        ))
    }

    fn complete(call: Call) -> Result<Reply> {
        let Completion { argument, .. } = call.arguments()?;
        Reply::completions(&[argument.value + "da"])
    }
}

impl Resources for Desk {
    fn read(uri: &str, _: Call) -> Result<Reply> {
        Reply::resource(uri, "text/plain", &format!("The note at {uri}"))
    }
}

toolbay_sdk::export!(Desk);
toolbay_sdk::export_prompts!();
toolbay_sdk::export_resources!();
