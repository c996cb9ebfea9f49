//! The section `webhooks` of an org file.

use std::collections::BTreeMap;

use serde_json::json;
use toolbay_model::org_file::{Plan, SecretEntry, WebhookEntry};
use toolbay_model::{Admin, Origin, Result, Slug, differences};
use toolbay_store::{OrgChange, Webhook};

use super::ApplyOptions;
use crate::webhooks::{check_count, check_is_of_whole_org};
use crate::{WebhookRequest, Webhooks};

/// Each webhook that is to change. `None` deletes it.
pub type WebhookChanges = BTreeMap<Slug, Option<Webhook>>;

pub async fn stage(
    service: &Webhooks,
    admin: &Admin,
    wanted: BTreeMap<Slug, WebhookEntry>,
    current: &BTreeMap<Slug, Webhook>,
    options: ApplyOptions,
    plan: &mut Plan,
) -> Result<WebhookChanges> {
    check_is_of_whole_org(admin)?;
    let mut changes = WebhookChanges::new();
    for name in current
        .keys()
        .filter(|name| options.prune && !wanted.contains_key(*name))
    {
        plan.add(format!("- webhook {name}"), Vec::new());
        changes.insert(name.clone(), None);
    }
    for (
        name,
        WebhookEntry {
            url,
            events,
            secret,
        },
    ) in wanted
    {
        let secret = match secret {
            Some(SecretEntry::Value(secret)) => Some(secret),
            Some(SecretEntry::Place(_)) | None => None,
        };
        let old = current.get(&name);
        let staged = service
            .stage(
                admin.org(),
                WebhookRequest {
                    url,
                    events,
                    secret,
                },
                old,
                options.dry_run,
            )
            .await;
        let new = staged.map_err(|error| error.within(format!("the webhook {name}")))?;
        match old {
            Some(old) if *old == new => continue,
            Some(old) => plan.add(format!("~ webhook {name}"), describe(old, &new)),
            None => plan.add(format!("+ webhook {name}"), Vec::new()),
        }
        changes.insert(name, Some(new));
    }
    Ok(changes)
}

pub async fn apply(change: &mut OrgChange<'_>, changes: &WebhookChanges) -> Result<()> {
    for (name, webhook) in changes {
        change.set_webhook(name, webhook.as_ref()).await?;
    }
    check_count(change).await
}

/// The plan goes into the audit log, and a receiver's path is often as good as a key.
fn describe(old: &Webhook, new: &Webhook) -> Vec<String> {
    let shown = |webhook: &Webhook| json!({ "origin": Origin::parse(&webhook.url).ok(), "events": webhook.events });
    let mut lines = differences(&shown(old), &shown(new));
    lines.extend((old.reference != new.reference).then(|| "url or secret: changed".to_owned()));
    lines
}
