//! The fee, what the ledger keeps, and the payment rail.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use toolbay_ledger::{Asset, Facilitator, IdempotencySettings, RecordSettings};
use toolbay_model::{Amount, MIB};

use super::values::{either, given, given_secret, milliseconds, up_to};

const MAX_FEE_CENTS: u32 = 1_000_000;

#[derive(Args)]
#[command(next_help_heading = "Money")]
pub struct MoneySettings {
    /// The platform's fee for each call that reaches its source; 0 is free. CLOUD_TOOLS_FEE_CENTS sets it too
    #[arg(
        long,
        env = either("TOOLBAY_FEE_CENTS", "CLOUD_TOOLS_FEE_CENTS"),
        default_value = "0",
        value_parser = fee,
        value_name = "N"
    )]
    fee_cents: u32,
    /// How long audit records are kept; 0 is for ever. Usage and payments are always kept
    #[arg(
        long,
        env = "TOOLBAY_AUDIT_RETENTION_DAYS",
        default_value = "0",
        value_name = "N"
    )]
    audit_retention_days: u32,
    /// How long an idempotency key is remembered
    #[arg(
        long,
        env = "TOOLBAY_IDEMPOTENCY_SECONDS",
        default_value = "86400",
        value_parser = up_to(1 << 25),
        value_name = "N"
    )]
    idempotency_seconds: usize,
    /// What one org's idempotency keys may hold
    #[arg(
        long,
        env = "TOOLBAY_IDEMPOTENCY_MB",
        default_value = "256",
        value_parser = up_to(1 << 20),
        value_name = "N"
    )]
    idempotency_mb: usize,
    /// What one org's recordings may hold
    #[arg(long, env = "TOOLBAY_RECORDING_MB", default_value = "1024", value_parser = up_to(1 << 20), value_name = "N")]
    recording_mb: usize,
    /// What one org's tasks may hold
    #[arg(long, env = "TOOLBAY_TASKS_MB", default_value = "256", value_parser = up_to(1 << 20), value_name = "N")]
    tasks_mb: usize,
    /// The x402 facilitator. Without one, a tool that has a price does not run
    #[arg(long, env = "TOOLBAY_X402_FACILITATOR", value_name = "URL")]
    x402_facilitator: Option<String>,
    /// A bearer token for it
    #[arg(
        long,
        env = "TOOLBAY_X402_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    x402_key: Option<String>,
    /// The chain, such as eip155:8453
    #[arg(long, env = "TOOLBAY_X402_NETWORK", value_name = "ID")]
    x402_network: Option<String>,
    /// The address of an EIP-3009 token that is worth one dollar
    #[arg(long, env = "TOOLBAY_X402_ASSET", value_name = "ADDRESS")]
    x402_asset: Option<String>,
    /// The name in the token's EIP-712 domain
    #[arg(
        long,
        env = "TOOLBAY_X402_ASSET_NAME",
        default_value = "USD Coin",
        value_name = "NAME"
    )]
    x402_asset_name: String,
    /// The version in that domain
    #[arg(
        long,
        env = "TOOLBAY_X402_ASSET_VERSION",
        default_value = "2",
        value_name = "TEXT"
    )]
    x402_asset_version: String,
    /// The token's decimals
    #[arg(
        long,
        env = "TOOLBAY_X402_ASSET_DECIMALS",
        default_value = "6",
        value_parser = clap::value_parser!(u8).range(..=i64::from(Amount::MAX_DECIMALS)),
        value_name = "N"
    )]
    x402_asset_decimals: u8,
    /// How long the facilitator has to answer, after which a settlement is pending
    #[arg(
        long,
        env = "TOOLBAY_X402_TIMEOUT_MS",
        default_value = "30000",
        value_parser = up_to(3_600_000),
        value_name = "N"
    )]
    x402_timeout_ms: usize,
}

fn fee(text: &str) -> Result<u32, String> {
    let text = text.trim();
    if text.is_empty() {
        return Ok(0);
    }
    match text.parse() {
        Ok(cents) if cents <= MAX_FEE_CENTS => Ok(cents),
        _ => Err(format!(
            "the fee (TOOLBAY_FEE_CENTS or CLOUD_TOOLS_FEE_CENTS) must be a whole number of cents from 0 to {MAX_FEE_CENTS}"
        )),
    }
}

impl MoneySettings {
    pub fn records(&self) -> RecordSettings {
        let retention = match self.audit_retention_days {
            0 => None,
            days => Some(Duration::from_hours(24) * days),
        };
        RecordSettings {
            fee_cents: self.fee_cents.into(),
            retention,
        }
    }

    pub fn idempotency(&self) -> IdempotencySettings {
        IdempotencySettings {
            lifetime: Duration::from_secs(self.idempotency_seconds as u64),
            bytes_per_org: self.idempotency_mb * MIB,
        }
    }

    pub fn task_bytes(&self) -> usize {
        self.tasks_mb * MIB
    }

    pub fn recording_bytes(&self) -> usize {
        self.recording_mb * MIB
    }

    pub fn asset(&self) -> Asset {
        Asset {
            name: self.x402_asset_name.clone(),
            version: self.x402_asset_version.clone(),
            decimals: self.x402_asset_decimals,
        }
    }

    pub fn facilitator(&self) -> Result<Option<Facilitator>> {
        let Some(url) = given(&self.x402_facilitator) else {
            let others = [&self.x402_network, &self.x402_asset, &self.x402_key];
            if others.into_iter().any(|setting| given(setting).is_some()) {
                bail!("the network, asset and key for x402 need TOOLBAY_X402_FACILITATOR too");
            }
            return Ok(None);
        };
        let (Some(network), Some(asset)) = (given(&self.x402_network), given(&self.x402_asset))
        else {
            bail!("TOOLBAY_X402_FACILITATOR needs TOOLBAY_X402_NETWORK and TOOLBAY_X402_ASSET too");
        };
        let key = given_secret(&self.x402_key);
        let timeout = milliseconds(self.x402_timeout_ms);
        let facilitator = Facilitator::new(url, key, network, asset, timeout)
            .context("the TOOLBAY_X402 settings are not usable")?;
        Ok(Some(facilitator))
    }
}
