//! The sections `rules`, `guards` and `recording` of an org file.

use toolbay_model::controls::{Controls, REDACT};
use toolbay_model::org_file::{OrgFile, Plan};
use toolbay_model::{Admin, Code, Install, Result, differences};

use super::Prepared;
use crate::OrgControls;
use crate::controls::{check_guard_count, check_may_change, replace_rules};
use crate::guards::PLUGIN_SOURCE;

/// Gives the org's controls as they are to be, if they change.
pub async fn stage(
    service: &OrgControls,
    admin: &Admin,
    file: &mut OrgFile,
    prepared: &Prepared,
    prune: bool,
    plan: &mut Plan,
) -> Result<Option<Controls>> {
    let before = &prepared.before.controls;
    let mut after = before.clone();
    if let Some(wanted) = file.rules.take().filter(|wanted| *wanted != before.rules) {
        check_may_change(admin)?;
        service.compile(&wanted).await?;
        plan.add("~ rules".to_owned(), before.rules.changes_to(&wanted));
        replace_rules(&mut after, wanted);
    }
    if let Some(wanted) = file
        .recording
        .take()
        .filter(|wanted| *wanted != before.recording)
    {
        wanted.check()?;
        plan.add(
            "~ recording".to_owned(),
            differences(&before.recording, &wanted),
        );
        after.recording = wanted;
    }
    if let Some(wanted) = file.guards.take() {
        for (name, _) in after
            .guards
            .extract_if(.., |name, _| prune && !wanted.contains_key(name))
        {
            plan.add(format!("- guard {name}"), Vec::new());
        }
        after.guards.extend(wanted);
        check_guard_count(&after.guards)?;
    }
    if after != *before {
        check_may_change(admin)?;
    }

    for (name, setting) in &after.guards {
        let is_its_code = |install: &Install| {
            install.source.name.as_str() == PLUGIN_SOURCE
                && install.name == setting.guard
                && setting.guard.as_str() != REDACT
        };
        if prepared.unwanted.iter().any(is_its_code) {
            return Err(Code::Conflict.because(format!(
                "the guard `{name}` runs `{}`, which the file would delete",
                setting.guard
            )));
        }
        let staged = prepared
            .staged
            .iter()
            .map(|staged| &staged.version)
            .find(|version| is_its_code(&version.install));
        match before.guards.get(name) {
            None => plan.add(format!("+ guard {name}"), Vec::new()),
            Some(old) if old != setting => {
                plan.add(format!("~ guard {name}"), differences(old, setting))
            }
            Some(_) if staged.is_none() => continue,
            Some(_) => {}
        }
        let checked = service
            .guards
            .check(admin.org(), name, setting, staged)
            .await;
        checked.map_err(|error| error.within(format!("the guard {name}")))?;
    }
    Ok(Some(after).filter(|after| after != before))
}
