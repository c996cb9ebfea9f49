//! The object that each change writes. A client may read it, and send it back with all its fields.

use toolbay_model::KnownFields;

use crate::rest::{
    catalog, controls, installs, keys, packages, payments, plugins, servers, skills, webhooks,
};

pub fn object_written_by(action: &str) -> KnownFields {
    match action {
        "catalog.curate" => KnownFields::of::<catalog::Listing>(),
        "guards.put" => KnownFields::of::<controls::Guard>(),
        "installs.put" | "installs.patch" => KnownFields::of::<installs::WholeInstall>(),
        "keys.create" => KnownFields::of::<keys::Key>(),
        "plugins.build" => KnownFields::of::<plugins::Plugin>(),
        "prices.put" => KnownFields::of::<payments::PricedTool>(),
        "registries.put" => KnownFields::of::<packages::RegistryLogin>(),
        "servers.add" => KnownFields::of::<servers::Server>(),
        "skills.put" => KnownFields::of::<skills::Skill>(),
        "trust.put" => KnownFields::of::<packages::OrgTrust>(),
        "webhooks.put" => KnownFields::of::<webhooks::Webhook>(),
        _ => KnownFields::Any,
    }
}
