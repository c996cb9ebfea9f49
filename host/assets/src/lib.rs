//! What is built into the binary: the providers, the bundler for plugins and the web console.
//!
//! Only the command line depends on this crate, and it passes the bytes in. So a change to a
//! provider or to the console rebuilds no service.

pub struct Component {
    pub content: &'static [u8],
    /// In hexadecimal. Working it out at each start would bring every component into memory, used or not.
    pub sha256: &'static str,
}

macro_rules! component {
    ($name:literal) => {
        Component {
            content: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".wasm")),
            sha256: include_str!(concat!(env!("OUT_DIR"), "/", $name, ".sha256")),
        }
    };
}

pub static AGENT_PROVIDER: Component = component!("agent");
pub static GRAPHQL_PROVIDER: Component = component!("graphql");
pub static MCP_PROVIDER: Component = component!("mcp");
pub static OPENAPI_PROVIDER: Component = component!("openapi");
pub static REDACT_GUARD: Component = component!("redact");
pub static SCRIPT_PROVIDER: Component = component!("script");
pub static SCRIPT_INTL_PROVIDER: Component = component!("script-intl");
pub static SKILL_PROVIDER: Component = component!("skill");

/// The script that Node runs to bundle a plugin.
pub static BUNDLER: &str = include_str!(concat!(env!("OUT_DIR"), "/bundler.mjs"));

pub static CONSOLE_PAGE: &str = include_str!("../console/index.html");
pub static CONSOLE_SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/console.js"));
pub static CONSOLE_STYLES: &str = include_str!("../console/console.css");

/// The TypeScript that `serve --example` installs, and that `plugin new` starts from.
pub static EXAMPLE_PLUGIN: &str = include_str!("../../../guest-sdk/examples/plugin-ts/index.ts");
