//! What an admin asks an install to be, and whether they may.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use toolbay_model::{
    Admin, ByteSize, Code, Digest, Install, InstallLimits, InstallSettings, Limits, MIB,
    OAuthSettings, Origin, Result, Secret, SecretName, Slug, ToolName,
};

use crate::built_in;

const MAX_SECRET_BYTES: usize = 8 * 1024;
const MAX_SECRETS: usize = 64;
const MAX_LABELS: usize = 16;
const MAX_LABEL_BYTES: usize = 256;
const MAX_GRANTS: usize = 256;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InstallRequest {
    pub config: Option<Box<RawValue>>,
    #[serde(deserialize_with = "null_as_default")]
    pub allow: BTreeSet<Origin>,
    #[serde(deserialize_with = "null_as_default")]
    pub tools: BTreeSet<ToolName>,
    /// One that is left out is kept, and a null deletes it.
    #[serde(deserialize_with = "null_as_default")]
    pub secrets: BTreeMap<SecretName, Option<Secret>>,
    #[serde(deserialize_with = "null_as_default")]
    pub limits: InstallLimits,
    #[serde(deserialize_with = "null_as_default")]
    pub shared: bool,
    #[serde(deserialize_with = "null_as_default")]
    pub identity: bool,
    #[serde(rename = "requireUserCredential", deserialize_with = "null_as_default")]
    pub require_user_credential: bool,
    pub(crate) oauth: Option<OAuthRequest>,
    /// A server's `name` and `listing`, and a plugin's `auth`. They are kept when this is left out.
    pub(crate) labels: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OAuthRequest {
    #[serde(flatten)]
    pub settings: OAuthSettings,
    /// Kept when it is left out.
    pub client_secret: Option<Secret>,
}

pub(crate) fn null_as_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl InstallRequest {
    pub(super) fn config_text(&self) -> &str {
        self.config.as_deref().map_or("{}", RawValue::get)
    }

    pub(super) fn settings(
        &self,
        current: Option<&Install>,
        code: Option<Digest>,
    ) -> InstallSettings {
        let labels = self
            .labels
            .as_ref()
            .or(current.map(|current| &current.settings.labels));
        InstallSettings {
            allow: self.allow.clone(),
            tools: self.tools.clone(),
            limits: self.limits,
            identity: self.identity,
            require_user_credential: self.require_user_credential,
            oauth: self.oauth.as_ref().map(|oauth| oauth.settings.clone()),
            labels: labels.cloned().unwrap_or_default(),
            content: Digest::of_parts(&[
                self.config_text().as_bytes(),
                code.as_ref().map_or(&[], Digest::as_ref),
            ])
            .to_string(),
        }
    }

    pub(super) fn check(
        &self,
        admin: &Admin,
        source: &Slug,
        current: Option<&Install>,
        defaults: &Limits,
    ) -> Result<()> {
        current.map_or(Ok(()), |current| check_may_change(admin, current))?;
        if self.shared && !admin.is_super_admin() {
            return Err(
                Code::Forbidden.because("only a `superadmin` shares an install with every org")
            );
        }
        if self.identity && !self.shared {
            return Err(Code::Forbidden
                .because("`identity` is only for an install that a `superadmin` has `shared`"));
        }
        if !self.config_text().starts_with('{') {
            return Err(Code::InvalidConfig.because("`config` must be a JSON object"));
        }
        if self.allow.len().max(self.tools.len()) > MAX_GRANTS {
            return Err(Code::TooLarge.because(format!(
                "`allow` and `tools` are each limited to {MAX_GRANTS} entries"
            )));
        }
        self.oauth
            .as_ref()
            .map_or(Ok(()), |oauth| oauth.settings.check())?;
        let is_plain = |text: &String| text.len() <= MAX_LABEL_BYTES && !text.contains('\0');
        if self.labels.as_ref().is_some_and(|labels| {
            labels.len() > MAX_LABELS
                || !labels
                    .iter()
                    .all(|(name, value)| is_plain(name) && is_plain(value))
        }) {
            return Err(Code::InvalidRequest.because(format!(
                "`labels` is limited to {MAX_LABELS}, of {MAX_LABEL_BYTES} bytes each with no NUL"
            )));
        }
        let given = self
            .secrets
            .iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?.expose())));
        given
            .into_iter()
            .try_for_each(|(name, value)| check_secret(name, value))?;
        self.check_limits(
            admin,
            source,
            current
                .map(|current| current.settings.limits)
                .unwrap_or_default(),
            defaults,
        )
    }

    /// An admin may go as high as the deployment's default, or as a SuperAdmin has already set.
    fn check_limits(
        &self,
        admin: &Admin,
        source: &Slug,
        current: InstallLimits,
        defaults: &Limits,
    ) -> Result<()> {
        let limits = [
            (
                "timeoutMs",
                self.limits.timeout_ms,
                current.timeout_ms,
                built_in::default_timeout(source, defaults).as_millis(),
            ),
            (
                "memoryMb",
                self.limits.memory_mb,
                current.memory_mb,
                (defaults.call_memory_bytes / MIB) as u128,
            ),
        ];
        for (name, asked, current, default) in limits {
            let ceiling = default.max(current.unwrap_or(0).into());
            match asked {
                Some(0) => {
                    return Err(
                        Code::InvalidRequest.because(format!("`limits.{name}` must be at least 1"))
                    );
                }
                Some(asked) if u128::from(asked) > ceiling && !admin.is_super_admin() => {
                    return Err(Code::Forbidden.because(format!(
                        "only a `superadmin` raises `limits.{name}` above {ceiling}"
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub(crate) fn check_may_change(admin: &Admin, install: &Install) -> Result<()> {
    if install.shared && !admin.is_super_admin() {
        return Err(Code::Forbidden.because(format!(
            "`{}` is shared with every org, so only a `superadmin` changes it",
            install.name
        )));
    }
    Ok(())
}

pub(crate) fn check_secret(name: &SecretName, value: &str) -> Result<()> {
    let fault = if value.is_empty() {
        "is empty: to delete it, give null".to_owned()
    } else if value.len() > MAX_SECRET_BYTES {
        format!("is over the limit of {}", ByteSize(MAX_SECRET_BYTES))
    } else if value.chars().any(char::is_control) {
        "holds a line break or a control character, which no header can carry".to_owned()
    } else {
        return Ok(());
    };
    Err(Code::InvalidRequest.because(format!("the secret `{name}` {fault}")))
}

pub(crate) fn check_secret_count(count: usize) -> Result<()> {
    if count > MAX_SECRETS {
        return Err(
            Code::TooLarge.because(format!("an install is limited to {MAX_SECRETS} secrets"))
        );
    }
    Ok(())
}
