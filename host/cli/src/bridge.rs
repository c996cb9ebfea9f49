//! `toolbay bridge`: a stdio MCP server on this machine, served over Streamable HTTP.

mod endpoint;
mod session;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use toolbay_model::{Secret, random_hex};

use self::endpoint::Bridge;
use crate::mcp_file::{McpFile, Passwords, Program, Target, Values};
use crate::output::print_text;

pub const TOKEN_VARIABLE: &str = "TOOLBAY_BRIDGE_TOKEN";
const MIN_TOKEN_BYTES: usize = 16;

#[derive(Args)]
#[command(
    after_help = "The token is read from TOOLBAY_BRIDGE_TOKEN. Without that, one is made and printed."
)]
pub struct Options {
    /// The address to serve on
    #[arg(long, default_value = "127.0.0.1:7710", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// How many sessions may be open, each with a process
    #[arg(long, default_value = "32", value_name = "N")]
    max_sessions: usize,
    /// End a session that has had no request for this long
    #[arg(long, default_value = "30m", value_parser = humantime::parse_duration, value_name = "TIME")]
    idle: Duration,
    /// An `mcp.json` to take the command and its variables from
    #[arg(
        long,
        value_name = "FILE",
        requires = "server",
        conflicts_with = "command"
    )]
    from: Option<PathBuf>,
    /// Which of that file's servers
    #[arg(long, value_name = "NAME", requires = "from")]
    server: Option<String>,
    #[command(flatten)]
    values: Values,
    /// The server's command, with its arguments
    #[arg(last = true, required_unless_present = "from")]
    command: Vec<String>,
}

impl Options {
    fn program(&self) -> Result<Program> {
        let (Some(path), Some(name)) = (&self.from, &self.server) else {
            let (command, args) = self
                .command
                .split_first()
                .context("name a command after `--`")?;
            return Ok(Program {
                command: command.clone(),
                args: args.to_vec(),
                env: BTreeMap::new(),
                folder: None,
            });
        };
        match McpFile::read(path, &self.values, Passwords::AsValues)?
            .server(name)?
            .target
        {
            Target::Program(program) => Ok(program),
            Target::Remote { .. } => bail!("`{name}` has a URL, and needs no bridge"),
        }
    }
}

pub fn token_in_environment() -> Option<String> {
    std::env::var(TOKEN_VARIABLE)
        .ok()
        .map(|token| token.trim().to_owned())
}

pub async fn run(options: Options) -> Result<()> {
    let program = options.program()?;
    let given = token_in_environment();
    let token = given.clone().unwrap_or_else(|| random_hex(24));
    ensure!(
        token.len() >= MIN_TOKEN_BYTES,
        "{TOKEN_VARIABLE} must be {MIN_TOKEN_BYTES} bytes or more"
    );
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    let listener = TcpListener::bind(options.listen)
        .await
        .with_context(|| format!("cannot listen on {}", options.listen))?;
    print_text(format!("http://{}/mcp", listener.local_addr()?))?;
    if given.is_none() {
        eprintln!("Its bearer token is {token}");
    }
    if !options.listen.ip().is_loopback() {
        eprintln!(
            "warning: this is plain HTTP, so whoever is on the network between can read the token and the calls"
        );
    }

    let bridge = Arc::new(Bridge::new(
        program,
        Secret::from(token),
        options.max_sessions,
        options.idle,
    ));
    tokio::select! {
        served = axum::serve(listener, bridge.router()).into_future() => served?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        _ = hang_up.recv() => {}
    }
    bridge.end_sessions().await;
    Ok(())
}
