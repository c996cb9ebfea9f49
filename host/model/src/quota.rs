//! How much an org may store. Stored as JSON.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ByteSize, Code, Error, MIB, Result, UnknownName, excerpt};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Quota {
    Installs,
    Skills,
    Tools,
    Activations,
    Keys,
    Credentials,
    CodeBytes,
    ToolBytes,
    StateBytes,
}

/// Of all the secrets in one credential. So the quota on their number also bounds their size.
pub const MAX_CREDENTIAL_BYTES: usize = 16 * 1024;

/// Those that are left out are at their defaults.
pub type Quotas = BTreeMap<Quota, usize>;

impl Quota {
    pub const ALL: [Self; 9] = [
        Self::Installs,
        Self::Skills,
        Self::Tools,
        Self::Activations,
        Self::Keys,
        Self::Credentials,
        Self::CodeBytes,
        Self::ToolBytes,
        Self::StateBytes,
    ];

    /// Reads `name=amount`, such as `keys=100` or `stateBytes=2GiB`. The amount `default` gives `None`.
    pub fn parse_setting(text: &str) -> Result<(Self, Option<usize>)> {
        let refuse = |cause: String| {
            Code::InvalidRequest.because(format!("in {:?}, {cause}", excerpt(text, 100)))
        };
        let Some((name, amount)) = text.split_once('=') else {
            return Err(refuse(
                "the `=` is missing: write a quota as `keys=100`".to_owned(),
            ));
        };
        let names = Self::ALL.map(|quota| quota.to_string());
        let Some(position) = names
            .iter()
            .position(|known| known.eq_ignore_ascii_case(name.trim()))
        else {
            return Err(refuse(UnknownName::among(name, &names).to_string()));
        };
        let quota = Self::ALL[position];
        let limit = match amount.trim() {
            "default" => return Ok((quota, None)),
            amount if quota.is_in_bytes() => amount
                .parse::<bytesize::ByteSize>()
                .ok()
                .map(|size| size.0 as usize),
            amount => amount.parse().ok(),
        };
        let example = if quota.is_in_bytes() {
            "a size, such as 512MiB"
        } else {
            "a whole number"
        };
        let limit =
            limit.ok_or_else(|| refuse(format!("the amount must be {example}, or `default`")))?;
        Ok((quota, Some(limit)))
    }

    pub fn is_in_bytes(self) -> bool {
        matches!(self, Self::CodeBytes | Self::ToolBytes | Self::StateBytes)
    }

    /// On a small disk no quota allows more than an eighth of it, so that one org cannot fill it.
    pub fn default_limit(self, disk_bytes: Option<usize>) -> usize {
        let limit = match self {
            Self::Installs | Self::Skills => 2_000,
            Self::Tools => 100_000,
            Self::Activations => 250_000,
            Self::Keys => 50_000,
            Self::Credentials => 100_000,
            Self::CodeBytes => 4096 * MIB,
            Self::ToolBytes => 128 * MIB,
            Self::StateBytes => 256 * MIB,
        };
        match disk_bytes {
            Some(disk_bytes) if self.is_in_bytes() => limit.min(disk_bytes / 8),
            Some(disk_bytes) if self == Self::Credentials => {
                limit.min(disk_bytes / 8 / MAX_CREDENTIAL_BYTES)
            }
            _ => limit,
        }
    }

    fn counts(self) -> &'static str {
        match self {
            Self::Installs => "installs",
            Self::Skills => "skills",
            Self::Tools => "listed tools",
            Self::Activations => "activated names, over all its projects",
            Self::Keys => "API keys, expired ones included",
            Self::Credentials => "users' credentials and sign-ins",
            Self::CodeBytes => {
                "code, compiled code, configs and skills, with their earlier versions"
            }
            Self::ToolBytes => "tools' definitions and pinned copies of them",
            Self::StateBytes => "its guests' state",
        }
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub struct QuotaExceeded {
    pub quota: Quota,
    pub limit: usize,
}

impl fmt::Display for QuotaExceeded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { quota, limit } = *self;
        let amount = if quota.is_in_bytes() {
            format!("{} of", ByteSize(limit))
        } else {
            limit.to_string()
        };
        write!(
            formatter,
            "this would take the org past its quota `{quota}`, which is {amount} {}: delete some, or ask a `superadmin` to raise it",
            quota.counts()
        )
    }
}

impl From<QuotaExceeded> for Error {
    fn from(exceeded: QuotaExceeded) -> Self {
        Code::QuotaExceeded.because(exceeded.to_string())
    }
}
