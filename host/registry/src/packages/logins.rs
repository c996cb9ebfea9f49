//! An org's logins to private registries. A password is sealed, and is sent only for the registry that it was stored for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toolbay_auth::Kms;
use toolbay_model::{Admin, ByteSize, Code, OrgId, RegistryHost, Result, Secret, boxed};
use toolbay_oci::Login;
use toolbay_store::{OrgChange, StoredLogin};

use super::Packages;

const MAX_LOGINS: usize = 32;
const MAX_USERNAME_BYTES: usize = 256;
const MAX_PASSWORD_BYTES: usize = 8 * 1024;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct LoginRequest {
    pub username: String,
    /// A password or a token. Left out, the stored one stays.
    pub password: Option<Secret>,
}

pub struct StagedLogin {
    pub stored: StoredLogin,
    pub login: Login,
}

impl Packages {
    #[boxed]
    pub async fn logins(&self, admin: &Admin) -> Result<BTreeMap<RegistryHost, StoredLogin>> {
        Ok(self.orgs.logins(admin.org()).await?)
    }

    #[boxed]
    pub async fn login(&self, admin: &Admin, registry: &RegistryHost) -> Result<StoredLogin> {
        self.logins(admin)
            .await?
            .remove(registry)
            .ok_or_else(|| no_login(registry))
    }

    /// Gives whether it is new, and its tag.
    #[boxed]
    pub async fn log_in(
        &self,
        admin: &Admin,
        registry: &RegistryHost,
        request: LoginRequest,
    ) -> Result<(bool, toolbay_model::Tag)> {
        let current = self.expected_login(admin, registry).await?;
        let staged = self
            .stage_login(admin, request, current.as_ref(), false)
            .await?;
        self.change_login(admin, registry, current.as_ref(), Some(&staged.stored))
            .await?;
        Ok((current.is_none(), staged.stored.tag()))
    }

    #[boxed]
    pub async fn log_out(&self, admin: &Admin, registry: &RegistryHost) -> Result<()> {
        self.check_may_change(admin)?;
        let current = self
            .expected_login(admin, registry)
            .await?
            .ok_or_else(|| no_login(registry))?;
        self.change_login(admin, registry, Some(&current), None)
            .await
    }

    async fn expected_login(
        &self,
        admin: &Admin,
        registry: &RegistryHost,
    ) -> Result<Option<StoredLogin>> {
        let current = self.logins(admin).await?.remove(registry);
        admin.expects.check(
            format!("the login for {registry}"),
            current.as_ref().map(StoredLogin::tag),
        )?;
        Ok(current)
    }

    /// Checks it, and seals its password if that is new and this is no dry run.
    #[boxed]
    pub async fn stage_login(
        &self,
        admin: &Admin,
        request: LoginRequest,
        current: Option<&StoredLogin>,
        is_dry_run: bool,
    ) -> Result<StagedLogin> {
        self.check_may_change(admin)?;
        let LoginRequest { username, password } = request;
        if !(1..=MAX_USERNAME_BYTES).contains(&username.len())
            || username.contains(|letter: char| letter == ':' || letter.is_control())
        {
            return Err(Code::InvalidRequest.because(format!(
                "`username` must be 1-{MAX_USERNAME_BYTES} bytes, with no colon or control character"
            )));
        }
        let held = match current {
            Some(current) => self.kms.unseal(admin.org(), &current.reference).await?,
            None => None,
        };
        let password = password.or(held.clone()).ok_or_else(|| {
            Code::MissingInput.because("the host has no `password` for it, so give its value")
        })?;
        if !(1..=MAX_PASSWORD_BYTES).contains(&password.expose().len()) {
            return Err(Code::InvalidRequest.because(format!(
                "`password` is empty, or over the limit of {}",
                ByteSize(MAX_PASSWORD_BYTES)
            )));
        }
        let unchanged = current.filter(|_| held.is_some_and(|held| held.is_same_as(&password)));
        let reference =
            unchanged.map_or_else(Kms::new_reference, |current| current.reference.clone());
        if unchanged.is_none() && !is_dry_run {
            self.kms.seal(admin.org(), &reference, &password).await?;
        }
        Ok(StagedLogin {
            stored: StoredLogin {
                username: username.clone(),
                reference,
            },
            login: Login { username, password },
        })
    }

    pub(super) async fn stored_login(
        &self,
        org: &OrgId,
        registry: &RegistryHost,
    ) -> Result<Option<Login>> {
        let Some(StoredLogin {
            username,
            reference,
        }) = self.orgs.logins(org).await?.remove(registry)
        else {
            return Ok(None);
        };
        let lost = || {
            Code::SecretUnavailable.because(format!(
                "the password for {registry} is gone: store it again"
            ))
        };
        let password = self.kms.unseal(org, &reference).await?.ok_or_else(lost)?;
        Ok(Some(Login { username, password }))
    }

    async fn change_login(
        &self,
        admin: &Admin,
        registry: &RegistryHost,
        before: Option<&StoredLogin>,
        new: Option<&StoredLogin>,
    ) -> Result<()> {
        let mut change = self.orgs.begin(admin.org(), false).await?;
        if change.logins().await?.get(registry) != before {
            return Err(
                Code::Conflict.because("someone else changed the login meanwhile: try again")
            );
        }
        change.set_login(registry, new).await?;
        check_login_count(&mut change).await?;
        self.kms.destroy(&change.commit().await?).await
    }
}

pub async fn check_login_count(change: &mut OrgChange<'_>) -> Result<()> {
    if change.logins().await?.len() > MAX_LOGINS {
        return Err(Code::TooLarge.because(format!(
            "an org is limited to logins for {MAX_LOGINS} registries"
        )));
    }
    Ok(())
}

fn no_login(registry: &RegistryHost) -> toolbay_model::Error {
    Code::NotFound.because(format!("your org has no login for {registry}"))
}
