//! Which names a project has switched on.

use serde::Deserialize;
use toolbay_model::{Activation, Admin, Caller, Code, Digest, Result, ToolName};

use crate::Plane;

const MAX_NAMES: usize = 256;

#[derive(Debug, Default, Deserialize)]
pub struct ActivationChange {
    pub activate: Option<Vec<String>>,
    pub deactivate: Option<Vec<String>>,
    /// Approve each tool only as it is now. `None` leaves it to the org's policy.
    pub pin: Option<bool>,
}

impl Plane {
    /// Sorted. A name that nothing offers yet is among them, and a pinned tool that has changed is not.
    pub async fn enabled_names(&self, caller: &Caller) -> Result<Vec<ToolName>> {
        Ok(self.toolbox(caller).await?.enabled_names())
    }

    /// All or nothing.
    pub async fn change_activation(&self, admin: &Admin, change: ActivationChange) -> Result<()> {
        let (activate, deactivate) = (change.activate.unwrap_or_default(), change.deactivate.unwrap_or_default());
        let count = activate.len() + deactivate.len();
        if count > MAX_NAMES {
            return Err(Code::TooLarge.because(format!(
                "{count} names is over the limit of {MAX_NAMES} in one change: send them in batches"
            )));
        }
        let parse = |names: &[String]| names.iter().map(|name| ToolName::parse(name)).collect::<Result<Vec<_>>>();
        let deactivate = parse(&deactivate)?;
        let pins = change.pin.unwrap_or(self.registry().policy(admin.org()).await?.pin);
        let mut approvals = Vec::new();
        for name in parse(&activate)? {
            let pin = if pins { Some(self.fingerprint(admin, &name).await?) } else { None };
            approvals.push((name, Activation { pin }));
        }
        Ok(self.registry().change_activation(admin.scope(), &approvals, &deactivate).await?)
    }

    /// A pin on a name that nothing offers matches no tool that comes later, as nobody has seen that one.
    async fn fingerprint(&self, caller: &Caller, name: &ToolName) -> Result<Digest> {
        let resolved = self.resolve(caller.scope(), name).await?;
        Ok(resolved.map_or_else(|| Digest::of(""), |resolved| resolved.tool.offer.pin(&resolved.install)))
    }
}
