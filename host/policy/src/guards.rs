//! Passing a value through an org's guards. One that cannot give a verdict refuses.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::OnceCell;
use toolbay_limits::SlotPool;
use toolbay_model::controls::{GuardSetting, REDACT, check_coverage};
use toolbay_model::{
    ByteSize, Caller, Class, Code, Digest, Error, Install, OrgId, Result, Slug, ToolName, boxed,
    excerpt,
};
use toolbay_runner::{GuardCheck, Program, Programs, Runner, Verdict};
use toolbay_store::{InstallStore, NewVersion};

pub(crate) const PLUGIN_SOURCE: &str = "plugin";
const MAX_CONFIG_BYTES: usize = 64 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GuardKind {
    Arguments,
    Result,
    Error,
    Progress,
    Log,
}

impl GuardKind {
    const ALL: [Self; 5] = [
        Self::Arguments,
        Self::Result,
        Self::Error,
        Self::Progress,
        Self::Log,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Arguments => "arguments",
            Self::Result => "result",
            Self::Error => "error",
            Self::Progress => "progress",
            Self::Log => "log",
        }
    }

    pub fn parse(word: &str) -> Result<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.as_str() == word)
            .ok_or_else(|| {
                Code::InvalidRequest.because(format!(
                    "a guard sees `arguments`, `result`, `error`, `progress` or `log`, and not {:?}",
                    excerpt(word, 32)
                ))
            })
    }
}

enum GuardCode {
    Redact,
    Pushed(Box<Install>),
    /// It was deleted, or replaced by a plugin.
    Missing,
}

pub struct Guard {
    name: Slug,
    pub(crate) setting: GuardSetting,
    code: GuardCode,
    config: Arc<str>,
    identity: String,
    kinds: OnceCell<Vec<GuardKind>>,
}

impl Guard {
    /// The same text for the same name, code and config.
    pub fn identity(&self) -> &String {
        &self.identity
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        4096 + 8 * self.config.len()
    }

    fn blocks(&self, cause: &str) -> Error {
        let mut error = Code::BlockedByGuard.because(format!("the guard `{}` {cause}", self.name));
        error.extra.guard = Some(self.name.to_string());
        error
    }

    /// What a guard says as it fails may quote what it was to hold back, so that goes no further.
    fn failed(&self, kind: GuardKind, error: Error) -> Error {
        // Its "nothing ran, so try again" would be untrue.
        let is_busy_after_the_run =
            error.code == Code::TooManyCalls && kind != GuardKind::Arguments;
        if !is_busy_after_the_run && !matches!(error.code.class(), Class::Source | Class::Invalid) {
            return error;
        }
        let cause = if matches!(self.code, GuardCode::Missing) {
            &error.detail
        } else {
            error.code.as_str()
        };
        self.blocks(&format!("failed on the {} ({cause})", kind.as_str()))
    }
}

pub struct Guards {
    installs: InstallStore,
    programs: Arc<Programs>,
    runner: Arc<Runner>,
    slots: Arc<SlotPool>,
}

impl Guards {
    pub fn new(
        installs: InstallStore,
        programs: Arc<Programs>,
        runner: Arc<Runner>,
        slots: Arc<SlotPool>,
    ) -> Arc<Self> {
        Arc::new(Self {
            installs,
            programs,
            runner,
            slots,
        })
    }

    #[boxed]
    pub async fn resolve(&self, org: &OrgId, name: Slug, setting: GuardSetting) -> Result<Guard> {
        let mut code = GuardCode::Redact;
        let mut config = "{}".to_owned();
        if setting.guard.as_str() != REDACT {
            let pushed = self
                .installs
                .own_install(org, &Slug::parse(PLUGIN_SOURCE)?, &setting.guard)
                .await?;
            code = GuardCode::Missing;
            if let Some(install) = pushed.filter(|install| install.needs.guard) {
                let changed = || {
                    Code::Conflict.because(format!(
                        "`{}` was changed this instant: try again",
                        install.name
                    ))
                };
                config = self.installs.config(&install).await?.ok_or_else(changed)?;
                code = GuardCode::Pushed(Box::new(install));
            }
        }
        let config = setting
            .config
            .as_ref()
            .map_or(config, |own| json!(own).to_string());
        let content = match &code {
            GuardCode::Pushed(install) => install.code,
            GuardCode::Redact | GuardCode::Missing => None,
        };
        let identity = Digest::of(
            json!([
                name,
                setting.guard,
                content.map(|code| code.to_string()),
                config
            ])
            .to_string(),
        )
        .to_string();
        Ok(Guard {
            identity,
            name,
            setting,
            code,
            config: config.into(),
            kinds: OnceCell::new(),
        })
    }

    /// Whether the setting can work. `staged` is the guard's code, when that is about to be stored with it.
    #[boxed]
    pub(crate) async fn check(
        &self,
        org: &OrgId,
        name: &Slug,
        setting: &GuardSetting,
        staged: Option<&NewVersion>,
    ) -> Result<()> {
        check_coverage(setting.tools.as_deref(), setting.projects.as_deref())?;
        let guard = self.resolve(org, name.clone(), setting.clone()).await?;
        if setting.config.is_some() && guard.config.len() > MAX_CONFIG_BYTES {
            return Err(Code::TooLarge.because(format!(
                "a guard's `config` is limited to {}",
                ByteSize(MAX_CONFIG_BYTES)
            )));
        }
        let mut config = Arc::clone(&guard.config);
        let program = match staged.map(|staged| {
            (
                staged,
                staged.install.code.filter(|_| staged.install.needs.guard),
            )
        }) {
            None => self.program_of(&guard).await?,
            Some((_, None)) => return Err(not_pushed(&setting.guard)),
            Some((staged, Some(code))) => {
                if setting.config.is_none() {
                    config = staged.config.as_str().into();
                }
                self.programs
                    .tenant_code(code, staged.code.as_deref())
                    .await?
            }
        };
        self.configure(org, program, config)
            .await
            .map(drop)
            .map_err(|error| match error.code.class() {
                Class::Source => Code::InvalidConfig
                    .because(format!("`{}` refuses the config: {error}", setting.guard)),
                _ => error,
            })
    }

    async fn program_of(&self, guard: &Guard) -> Result<Program> {
        match &guard.code {
            GuardCode::Redact => self.programs.redact().await,
            GuardCode::Pushed(install) => self.programs.of_install(install).await,
            GuardCode::Missing => Err(not_pushed(&guard.setting.guard)),
        }
    }

    async fn configure(
        &self,
        org: &OrgId,
        program: Program,
        config: Arc<str>,
    ) -> Result<Vec<GuardKind>> {
        let _slot = self.slots.take(org).await?;
        let words = self.runner.configure_guard(org, program, config).await?;
        words.iter().map(|word| GuardKind::parse(word)).collect()
    }

    /// `value` is JSON text. Gives `None` when no guard has changed it.
    #[boxed]
    pub async fn screen(
        &self,
        guards: &[Arc<Guard>],
        caller: &Caller,
        tool: &ToolName,
        kind: GuardKind,
        value: &str,
    ) -> Result<Option<String>> {
        let mut changed: Option<String> = None;
        for guard in guards {
            let verdict = self
                .verdict_of(
                    guard,
                    caller,
                    tool,
                    kind,
                    changed.as_deref().unwrap_or(value),
                )
                .await;
            match verdict.map_err(|error| guard.failed(kind, error))? {
                Verdict::Pass => {}
                Verdict::Change(text)
                    if serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok() =>
                {
                    changed = Some(text)
                }
                Verdict::Change(_) => {
                    return Err(guard.blocks(&format!(
                        "changed the {} into what is not JSON",
                        kind.as_str()
                    )));
                }
                Verdict::Refuse(reason) => {
                    return Err(guard.blocks(&format!(
                        "refused the {}: {}",
                        kind.as_str(),
                        excerpt(&reason, 1000)
                    )));
                }
            }
        }
        Ok(changed)
    }

    /// As the guard gives it, with the words of its failure. That is for its author.
    #[boxed]
    pub async fn verdict_of(
        &self,
        guard: &Guard,
        caller: &Caller,
        tool: &ToolName,
        kind: GuardKind,
        value: &str,
    ) -> Result<Verdict> {
        let configure = async || {
            self.configure(
                caller.org(),
                self.program_of(guard).await?,
                Arc::clone(&guard.config),
            )
            .await
        };
        if !guard
            .kinds
            .get_or_try_init(configure)
            .await?
            .contains(&kind)
        {
            return Ok(Verdict::Pass);
        }
        let program = self.program_of(guard).await?;
        let _slot = self.slots.take(caller.org()).await?;
        let check = GuardCheck {
            config: Arc::clone(&guard.config),
            kind: kind.as_str(),
            tool: tool.to_string(),
            value: value.into(),
        };
        self.runner.guard(caller, program, check).await
    }
}

pub(crate) fn not_pushed(name: &Slug) -> Error {
    Code::InvalidRequest.because(format!(
        "`{name}` is neither `{REDACT}` nor a guard that your org has pushed"
    ))
}
