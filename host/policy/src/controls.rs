//! Reading and changing an org's rules, guards and recording.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolbay_limits::{Cache, Caches, KeyedLock, Weigh, off_thread};
use toolbay_model::controls::{Controls, GuardSetting, Recording, RuleSet};
use toolbay_model::{Admin, Code, Digest, Error, OrgId, Result, Slug, Tag, boxed};
use toolbay_rules::Rulebook;
use toolbay_store::{OrgStore, Revisions};

use crate::{Guard, Guards};

const MAX_GUARDS: usize = 32;
/// A condition's tree, for each byte of its text.
const COMPILED_BYTES_A_BYTE: usize = 16;

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Rules")]
pub struct VersionedRules {
    /// As it was read. A change that gives an older one is refused.
    pub version: Option<i64>,
    #[serde(flatten)]
    pub set: RuleSet,
}

/// An org's controls, ready for calls.
pub(crate) struct CurrentControls {
    revision: i64,
    pub rules: Arc<Rulebook>,
    /// In the order in which they run.
    pub guards: Vec<Arc<Guard>>,
    pub recording: Arc<Recording>,
}

impl Weigh for CurrentControls {
    fn heap_bytes(&self) -> usize {
        self.guards
            .iter()
            .map(|guard| guard.heap_bytes())
            .sum::<usize>()
            + 160 * self.recording.tools.len()
    }
}

struct Compiled {
    book: Arc<Rulebook>,
    text_bytes: usize,
}

impl Weigh for Compiled {
    fn heap_bytes(&self) -> usize {
        COMPILED_BYTES_A_BYTE * self.text_bytes
    }
}

pub struct OrgControls {
    store: OrgStore,
    pub(crate) guards: Arc<Guards>,
    current: Cache<OrgId, CurrentControls>,
    /// By the digest of their text, since an org's revision moves far more often than its rules.
    compiled: Cache<Digest, Compiled>,
    readings: KeyedLock<OrgId>,
    no_rules: Arc<Rulebook>,
}

impl OrgControls {
    pub fn new(store: OrgStore, guards: Arc<Guards>, caches: &Caches) -> Arc<Self> {
        Arc::new(Self {
            store,
            guards,
            current: caches.make("controls", 128),
            compiled: caches.make("rules", 32),
            readings: KeyedLock::default(),
            no_rules: Arc::default(),
        })
    }

    /// At least as new as `revisions`.
    #[boxed]
    pub(crate) async fn at(
        &self,
        org: &OrgId,
        revisions: Revisions,
    ) -> Result<Arc<CurrentControls>> {
        let revision = revisions.own.any;
        let cached = || {
            self.current
                .get(org)
                .filter(|current| current.revision == revision)
        };
        if let Some(current) = cached() {
            return Ok(current);
        }
        let _claim = self.readings.lock(org).await;
        if let Some(current) = cached() {
            return Ok(current);
        }
        let stored = self.store.controls(org).await?;
        let mut guards = Vec::new();
        for (name, setting) in stored.guards {
            guards.push(Arc::new(self.guards.resolve(org, name, setting).await?));
        }
        guards.sort_by_key(|guard| guard.setting.order.unwrap_or_default());
        let earlier = self
            .current
            .get(org)
            .map(|earlier| Arc::clone(&earlier.rules));
        let rules = match earlier.filter(|earlier| *earlier.set() == stored.rules) {
            Some(same) => same,
            None => self.compile(&stored.rules).await?,
        };
        let current = CurrentControls {
            revision,
            rules,
            guards,
            recording: Arc::new(stored.recording),
        };
        Ok(self.current.insert(org.clone(), current))
    }

    #[boxed]
    pub(crate) async fn compile(&self, set: &RuleSet) -> Result<Arc<Rulebook>> {
        if *set == RuleSet::default() {
            return Ok(Arc::clone(&self.no_rules));
        }
        let text = serde_json::to_vec(set).map_err(Error::internal)?;
        let digest = Digest::of(&text);
        if let Some(compiled) = self.compiled.get(&digest) {
            return Ok(Arc::clone(&compiled.book));
        }
        let set = set.clone();
        let book = Arc::new(off_thread(move || Rulebook::compile(set)).await??);
        self.compiled.insert(
            digest,
            Compiled {
                book: Arc::clone(&book),
                text_bytes: text.len(),
            },
        );
        Ok(book)
    }

    #[boxed]
    pub async fn get(&self, admin: &Admin) -> Result<Controls> {
        Ok(self.store.controls(admin.org()).await?)
    }

    /// Also gives the rules as they were.
    #[boxed]
    pub async fn put_rules(
        &self,
        admin: &Admin,
        wanted: VersionedRules,
    ) -> Result<(RuleSet, VersionedRules)> {
        check_may_change(admin)?;
        self.compile(&wanted.set).await?;
        self.change(admin, |controls| {
            let version = controls.rules_version;
            admin
                .expects
                .check("the set of rules", Some(Tag::of(&controls.rules)))?;
            if let Some(stale) = wanted.version.filter(|given| *given != version) {
                return Err(Code::Conflict.because(format!(
                    "the rules are at version {version}, and these were made from {stale}: nothing was changed, so read them again"
                )));
            }
            let before = replace_rules(controls, wanted.set.clone());
            Ok((
                before,
                VersionedRules {
                    version: Some(controls.rules_version),
                    set: wanted.set,
                },
            ))
        })
        .await
    }

    /// Gives whether it is new.
    #[boxed]
    pub async fn put_guard(
        &self,
        admin: &Admin,
        name: &Slug,
        setting: GuardSetting,
    ) -> Result<bool> {
        check_may_change(admin)?;
        self.guards.check(admin.org(), name, &setting, None).await?;
        self.change(admin, |controls| {
            check_guard_is_expected(admin, name, controls)?;
            let is_new = controls.guards.insert(name.clone(), setting).is_none();
            check_guard_count(&controls.guards).map(|()| is_new)
        })
        .await
    }

    #[boxed]
    pub async fn delete_guard(&self, admin: &Admin, name: &Slug) -> Result<()> {
        check_may_change(admin)?;
        self.change(admin, |controls| {
            check_guard_is_expected(admin, name, controls)?;
            controls
                .guards
                .remove(name)
                .map(drop)
                .ok_or_else(|| no_guard(name))
        })
        .await
    }

    #[boxed]
    pub async fn guard(&self, admin: &Admin, name: &Slug) -> Result<GuardSetting> {
        self.get(admin)
            .await?
            .guards
            .remove(name)
            .ok_or_else(|| no_guard(name))
    }

    #[boxed]
    pub async fn put_recording(&self, admin: &Admin, wanted: &Recording) -> Result<()> {
        check_may_change(admin)?;
        wanted.check()?;
        self.change(admin, |controls| {
            admin
                .expects
                .check("what is recorded", Some(Tag::of(&controls.recording)))?;
            controls.recording.clone_from(wanted);
            Ok(())
        })
        .await
    }

    async fn change<T>(
        &self,
        admin: &Admin,
        edit: impl FnOnce(&mut Controls) -> Result<T>,
    ) -> Result<T> {
        let mut change = self.store.begin(admin.org(), false).await?;
        let mut controls = change.controls().await?;
        let outcome = edit(&mut controls)?;
        change.set_controls(&controls).await?;
        change.commit().await?;
        Ok(outcome)
    }
}

pub(crate) fn check_may_change(admin: &Admin) -> Result<()> {
    admin
        .identity()
        .check_is_not_narrow("change rules, guards or recording")
}

/// Gives those that it had.
pub(crate) fn replace_rules(controls: &mut Controls, wanted: RuleSet) -> RuleSet {
    controls.rules_version += i64::from(controls.rules != wanted);
    std::mem::replace(&mut controls.rules, wanted)
}

pub(crate) fn check_guard_count(guards: &BTreeMap<Slug, GuardSetting>) -> Result<()> {
    if guards.len() > MAX_GUARDS {
        return Err(Code::TooLarge.because(format!("an org is limited to {MAX_GUARDS} guards")));
    }
    Ok(())
}

fn check_guard_is_expected(admin: &Admin, name: &Slug, controls: &Controls) -> Result<()> {
    admin.expects.check(
        format_args!("the guard `{name}`"),
        controls.guards.get(name).map(Tag::of),
    )
}

fn no_guard(name: &Slug) -> Error {
    Code::NotFound.because(format!(
        "there is no guard `{name}`: `toolbay guards list` shows them"
    ))
}
