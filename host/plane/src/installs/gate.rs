//! What a new version of an install goes through. Nothing is stored until it has passed, and then all of it at once.

use std::sync::Arc;

use toolbay_model::{
    Admin, Code, Digest, Error, Health, Install, InstallId, Needs, Result, SecretName, time,
};
use toolbay_sandbox::Program;
use toolbay_store::{ListingUpdate, NewVersion, SecretRow};

use super::{EDIT_WAIT, Edit, InstallRequest, request};
use crate::built_in::{self, Runs, Standing};
use crate::kms::Kms;
use crate::oauth::CLIENT_SECRET;
use crate::own_code::{Authored, Form, OwnCode};
use crate::refresh::{Attempt, Patience};
use crate::runnable::{Runnable, Secrets, reach};
use crate::{Plane, internal, off_thread, skills};

impl Plane {
    /// The next version, with the code that its source has it carry.
    pub(crate) async fn write_install(
        self: &Arc<Self>,
        admin: &Admin,
        edit: &Edit,
        mut request: InstallRequest,
    ) -> Result<()> {
        match built_in::standing(&edit.source) {
            Standing::Service => (request.shared, request.identity) = (true, true),
            Standing::Skill => {
                let config = request.config_text().to_owned();
                off_thread(move || skills::refuse_keys_in(&config)).await??;
            }
            Standing::Plain | Standing::Agent => {}
        }
        let (code, _turn) = match (built_in::runs(&edit.source), &edit.current) {
            (Runs::Provider, _) => (None, None),
            (Runs::UploadedCode, Some(current)) => (self.stored_code(current).await?, None),
            (Runs::UploadedCode, None) => {
                return Err(Code::InvalidRequest.because(
                    "a plugin starts with its code: use POST /v1/tools/plugins/build, or `toolbay plugin push`",
                ));
            }
            (Runs::CodeInConfig, _) => {
                let turn = self.builds.take(admin.org()).await?;
                (
                    Some(self.code_in_config(request.config_text()).await?),
                    Some(turn),
                )
            }
        };
        self.write_version(admin, edit, request, code, edit.next_version())
            .await
    }

    async fn code_in_config(&self, config: &str) -> Result<OwnCode> {
        let text = Runs::CodeInConfig.config_schema().unwrap_or_default();
        self.schema(Digest::of(text), text)
            .await?
            .map_err(internal)?
            .check(config, "the config", Code::InvalidConfig)
            .await?;
        let config: serde_json::Value = serde_json::from_str(config).map_err(internal)?;
        let authored =
            Authored::of_source(config["source"].as_str().unwrap_or_default().to_owned())?;
        Ok(self.bundle(authored, Form::Function).await?.0)
    }

    pub(crate) async fn write_version(
        self: &Arc<Self>,
        admin: &Admin,
        edit: &Edit,
        request: InstallRequest,
        code: Option<OwnCode>,
        version: i64,
    ) -> Result<()> {
        let current = edit.current.as_ref();
        let source = self.source(&edit.source).await?;
        request.check(admin, &edit.source, current, &self.limits)?;
        let mut install = Install {
            id: current.map_or_else(InstallId::random, |current| current.id.clone()),
            org: admin.org().clone(),
            source,
            name: edit.name.clone(),
            shared: request.shared,
            version,
            created_at_ms: current.map_or_else(time::now_ms, |current| current.created_at_ms),
            settings: request.settings(current, code.as_ref().map(|code| code.digest)),
            code: code.as_ref().map(|code| code.digest),
            needs: Needs::default(),
            health: Health::default(),
        };
        let program = match &code {
            Some(code) => {
                self.own_program(&install, code.digest, code.content.as_deref())
                    .await?
            }
            None => self.program(&install).await?,
        };
        let _slot = self.admission.edits.enter(admin.org(), EDIT_WAIT).await?;
        install.needs = self
            .accept_config(admin, &program, request.config_text())
            .await?;
        let same_upstream = current.filter(|current| {
            current.needs.resource == install.needs.resource
                && current.api_origins() == install.api_origins()
        });
        install.needs.challenge = same_upstream.and_then(|current| current.needs.challenge.clone());
        self.fix_issuer(&mut install).await?;
        self.vet_origins(&install).await?;
        let secrets = self.merge_secrets(&install, &request).await?;
        let runnable = Arc::new(
            self.prepare(install, request.config_text().to_owned(), secrets)
                .await?,
        );
        let attempt = self
            .list(
                &program,
                Arc::clone(&runnable),
                if code.is_some() {
                    Patience::Full
                } else {
                    Patience::Brief
                },
            )
            .await;
        judge(&attempt, &runnable.install)?;
        self.save(
            &runnable,
            current,
            code.as_ref(),
            &self.conclude(&runnable.install, attempt),
        )
        .await
    }

    async fn accept_config(
        self: &Arc<Self>,
        admin: &Admin,
        program: &Program,
        config: &str,
    ) -> Result<Needs> {
        self.config_schema(admin, program)
            .await?
            .1
            .check(config, "the config", Code::InvalidConfig)
            .await?;
        let described = self.describe(admin.org(), program, Some(config)).await;
        Ok(described
            .map_err(|error| as_config_refusal(&error).unwrap_or(error))?
            .needs)
    }

    /// A given client is one issuer's, and an upstream must not be able to name another for it later.
    async fn fix_issuer(&self, install: &mut Install) -> Result<()> {
        if install
            .settings
            .oauth
            .as_ref()
            .is_some_and(|oauth| oauth.client_id.is_some() && oauth.server().is_none())
        {
            let found = self
                .discover(install, install.needs.challenge.as_ref())
                .await;
            let found = found.map_err(|error| {
                Code::InvalidRequest.because(format!(
                    "`oauth` needs an `issuer` or a `tokenUrl` here. {error}"
                ))
            })?;
            install.settings.oauth.get_or_insert_default().issuer = Some(found.server.issuer);
        }
        Ok(())
    }

    async fn vet_origins(&self, install: &Install) -> Result<()> {
        let origins = install.granted_origins();
        let checks = origins
            .iter()
            .map(|origin| self.egress.vet(origin, reach(install)));
        let checked = futures_util::future::try_join_all(checks).await;
        checked
            .map(drop)
            .map_err(|error| Code::AddressRefused.because(error.to_string()))
    }

    /// A secret that is left out stays bound where it was. One that is given is bound to the origins of now.
    async fn merge_secrets(&self, install: &Install, request: &InstallRequest) -> Result<Secrets> {
        let mut secrets = self.stored_secrets(install).await?;
        for (name, value) in &request.secrets {
            secrets.rows.remove(name);
            if let Some(value) = value {
                secrets.rows.insert(
                    name.clone(),
                    SecretRow {
                        reference: Kms::new_reference(),
                        origins: install.api_origins(),
                    },
                );
                secrets.unsealed.insert(name.clone(), value.clone());
            }
        }
        let (name, oauth) = (
            SecretName::parse(CLIENT_SECRET)?,
            install
                .settings
                .oauth
                .as_ref()
                .filter(|oauth| oauth.client_id.is_some()),
        );
        match (
            oauth,
            request
                .oauth
                .as_ref()
                .and_then(|oauth| oauth.client_secret.as_ref()),
        ) {
            (Some(oauth), Some(value)) => {
                request::check_secret(&name, value.expose())?;
                secrets.rows.insert(
                    name.clone(),
                    SecretRow {
                        reference: Kms::new_reference(),
                        origins: install.api_origins(),
                    },
                );
                secrets.unsealed.insert(
                    name,
                    format!("{}\n{}", oauth.server().unwrap_or_default(), value.expose()).into(),
                );
            }
            (None, Some(_)) => {
                return Err(Code::InvalidRequest.because("`oauth.clientSecret` needs a `clientId`"));
            }
            (None, None) => drop((secrets.rows.remove(&name), secrets.unsealed.remove(&name))),
            (Some(_), None) => {}
        }
        request::check_secret_count(secrets.rows.len())?;
        Ok(secrets)
    }

    async fn save(
        &self,
        Runnable {
            install,
            config,
            secrets,
            ..
        }: &Runnable,
        current: Option<&Install>,
        code: Option<&OwnCode>,
        listing: &ListingUpdate,
    ) -> Result<()> {
        let mut sealed = Vec::new();
        for (name, value) in &secrets.unsealed {
            let reference = &secrets.rows[name].reference;
            self.kms
                .seal(self.registry(), &install.org, reference, value)
                .await?;
            sealed.push(reference.clone());
        }
        let version = NewVersion {
            install,
            replaces: current.map(|current| current.version),
            config,
            code: code.and_then(|code| code.content.as_deref()),
            authored: code.and_then(|code| code.authored.as_deref()),
            secrets: &secrets.rows,
            listing,
        };
        let Some(dropped) = self.registry().save_install(version).await? else {
            self.kms.destroy(self.registry(), &sealed).await?;
            return Err(Code::Conflict.because(format!(
                "someone else changed `{}` meanwhile: read it, and try again",
                install.name
            )));
        };
        self.caches.runnables.remove(&install.id);
        self.caches
            .accesses
            .retain(|(cached, _)| *cached != install.id);
        self.kms.destroy(self.registry(), &dropped).await
    }
}

/// An upstream that is down is no reason to refuse a config. A tenant's own code has to list, though.
fn judge(attempt: &Attempt, install: &Install) -> Result<()> {
    let faults = match &attempt.listing {
        Err(error) if error.code.status() == 503 => return Err(error.clone()),
        Err(error) => match as_config_refusal(error) {
            Some(refusal) => return Err(refusal),
            None => vec![format!("listing its tools failed: {error}").into()],
        },
        Ok(Some(listing)) if listing.tools.is_empty() => listing
            .withheld
            .iter()
            .take(20)
            .map(|tool| format!("in the tool `{}`, {}", tool.name, tool.reason).into())
            .collect(),
        Ok(_) => Vec::new(),
    };
    if install.code.is_none() || faults.is_empty() {
        Ok(())
    } else {
        Err(Error::of_build(faults))
    }
}

/// A provider's own word that a config cannot work.
fn as_config_refusal(error: &Error) -> Option<Error> {
    let is_refusal = error
        .extra
        .get("sourceCode")
        .is_some_and(|code| code == "invalid_config");
    is_refusal.then(|| Code::InvalidConfig.because(error.detail.clone()))
}
