use serde::Deserialize;
use toolbay_sdk::{Call, Level, Listing, NoConfig, Provider, Reply, Result, Tool, json, log};

struct Greeter;

#[derive(Deserialize)]
struct Arguments {
    name: String,
}

impl Provider for Greeter {
    type Config = NoConfig;

    fn list_tools(_: NoConfig) -> Result<Listing> {
        let schema = json!({
            "type": "object",
            "properties": { "name": { "type": "string" } },
            "required": ["name"],
        });
        let greet = Tool::new("greet", "Greet somebody by name").input_schema(schema);
        Ok(Listing::from_iter([greet]))
    }

    fn call(call: Call) -> Result<Reply> {
        let Arguments { name } = call.arguments()?;
        log(Level::Info, &format!("greeting {name}"));
        Reply::json(&json!({ "greeting": format!("Hello, {name}!") }))
    }
}

toolbay_sdk::export!(Greeter);

#[cfg(test)]
mod tests {
    use toolbay_sdk::testing::FakeHost;

    use super::*;

    #[test]
    fn greets() {
        let reply = FakeHost::new()
            .call::<Greeter>("greet", &json!({ "name": "world" }))
            .unwrap();
        assert_eq!(reply.text(), r#"{"greeting":"Hello, world!"}"#);
    }
}
