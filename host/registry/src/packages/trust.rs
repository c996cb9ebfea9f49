//! Whose signature new code needs. The operator and an org each have keys, and neither's count for the other.

use toolbay_model::package::{Package, Trust};
use toolbay_model::{Admin, Code, Install, OrgId, Result, Slug, boxed};
use toolbay_oci::PublicKey;

use super::Packages;

const MAX_KEYS: usize = 32;

#[derive(Clone, Default)]
pub struct OperatorTrust {
    pub keys: Vec<PublicKey>,
    pub require_signed: bool,
}

pub struct TrustReport {
    pub trust: Trust,
    pub fingerprints: Vec<(Slug, String)>,
    pub operator: OperatorTrust,
    /// The org's installs whose code would now be refused. They run on.
    pub unsigned: Vec<Install>,
}

struct Party {
    name: &'static str,
    keys: Vec<PublicKey>,
    requires_signed: bool,
}

pub(crate) struct Signers([Party; 2]);

impl Signers {
    pub fn keys(&self) -> impl Iterator<Item = &PublicKey> {
        self.0.iter().flat_map(|party| &party.keys)
    }

    /// For code whose signatures were read when it was pulled, if it ever was.
    pub fn check(&self, package: Option<&Package>) -> Result<()> {
        match package {
            Some(package) => self.check_with(&package.signers, |_| {
                format!(
                    "{} was signed by none of the keys that are trusted now, when it was pulled",
                    package.oci
                )
            }),
            None => self.check_with(&[], |_| {
                "code that is uploaded or built here is not signed".to_owned()
            }),
        }
    }

    /// `cause` is given the keys of the party that refuses.
    pub(super) fn check_with(
        &self,
        signers: &[String],
        cause: impl Fn(&[PublicKey]) -> String,
    ) -> Result<()> {
        for Party {
            name,
            keys,
            requires_signed,
        } in &self.0
        {
            if *requires_signed && !keys.iter().any(|key| signers.contains(&key.fingerprint())) {
                return Err(Code::NotSigned.because(format!(
                    "{}, and {name} takes only packages that one of its keys has signed: publish it, and sign it with cosign",
                    cause(keys)
                )));
            }
        }
        Ok(())
    }
}

/// With each key in its one spelling.
fn checked_trust(mut trust: Trust) -> Result<Trust> {
    if trust.keys.len() > MAX_KEYS {
        return Err(Code::TooLarge.because(format!("an org is limited to {MAX_KEYS} trusted keys")));
    }
    if trust.require_signed && trust.keys.is_empty() {
        return Err(Code::InvalidRequest
            .because("`requireSigned` needs a key in `keys`, or nothing could be installed"));
    }
    for (name, pem) in &mut trust.keys {
        *pem = key_of(name, pem)?.to_pem();
    }
    Ok(trust)
}

fn key_of(name: &Slug, pem: &str) -> Result<PublicKey> {
    let refuse =
        |cause: &str| Code::InvalidRequest.because(format!("in the key `{name}`, {cause}"));
    match <[_; 1]>::try_from(PublicKey::all_in(pem).map_err(|error| refuse(&error.detail))?) {
        Ok([key]) => Ok(key),
        Err(_) => Err(refuse(
            "there are several keys: give each under a name of its own",
        )),
    }
}

impl Packages {
    #[boxed]
    pub async fn trust(&self, admin: &Admin) -> Result<TrustReport> {
        let trust = self.orgs.trust(admin.org()).await?;
        let signers = self.signers(admin.org(), Some(&trust)).await?;
        let mut unsigned = self.installs.installs_offered_to(admin.org()).await?;
        unsigned.retain(|install| {
            install.org == *admin.org()
                && install.code.is_some()
                && signers.check(install.settings.package.as_deref()).is_err()
        });
        let fingerprints = trust
            .keys
            .iter()
            .map(|(name, pem)| Ok((name.clone(), key_of(name, pem)?.fingerprint())));
        Ok(TrustReport {
            fingerprints: fingerprints.collect::<Result<_>>()?,
            trust,
            operator: self.operator.clone(),
            unsigned,
        })
    }

    #[boxed]
    pub async fn set_trust(&self, admin: &Admin, trust: Trust) -> Result<TrustReport> {
        let trust = self.stage_trust(admin, trust)?;
        let mut change = self.orgs.begin(admin.org(), false).await?;
        admin.expects.check(
            "the org's trust",
            Some(toolbay_model::Tag::of(&change.trust().await?)),
        )?;
        change.set_trust(&trust).await?;
        change.commit().await?;
        self.trust(admin).await
    }

    pub fn stage_trust(&self, admin: &Admin, trust: Trust) -> Result<Trust> {
        self.check_may_change(admin)?;
        checked_trust(trust)
    }

    /// `instead` stands in place of what the org has stored.
    pub(crate) async fn signers(&self, org: &OrgId, instead: Option<&Trust>) -> Result<Signers> {
        let trust = match instead {
            Some(trust) => trust.clone(),
            None => self.orgs.trust(org).await?,
        };
        let keys = trust.keys.iter().map(|(name, pem)| key_of(name, pem));
        Ok(Signers([
            Party {
                name: "this host",
                keys: self.operator.keys.clone(),
                requires_signed: self.operator.require_signed,
            },
            Party {
                name: "your org",
                keys: keys.collect::<Result<_>>()?,
                requires_signed: trust.require_signed,
            },
        ]))
    }
}
