//! Runs the bundler of `guest-sdk/typescript`, on a pinned esbuild that npx fetches.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Mutex;
use toolbay_model::{Code, Diagnostic, Digest, Error, Result, excerpt};

/// The Makefile fetches the same one.
const ESBUILD: &str = "esbuild@0.28.2";

const FETCH_TIMEOUT: Duration = Duration::from_secs(120);
const BUNDLE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Serialize)]
#[serde(untagged)]
pub enum BundleJob<'a> {
    /// These files, and nothing from the disk.
    Submitted {
        files: &'a BTreeMap<String, String>,
        entry: &'a str,
    },
    /// An author's own folder, with its npm dependencies.
    Folder { folder: &'a Path, entry: &'a Path },
    /// An MCP server from npm, unpacked with its dependencies.
    Packages { packages: &'a Path, entry: &'a Path },
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Bundled {
    pub code: String,
    pub(crate) places: Option<Box<RawValue>>,
    /// What a package's code can ask for, and the sandbox lacks.
    pub(crate) notes: Vec<String>,
    diagnostics: Vec<Diagnostic>,
}

pub struct Bundler {
    script: &'static str,
    folder: PathBuf,
    finding_esbuild: Mutex<()>,
}

impl Bundler {
    /// It keeps its script, and the path of esbuild, in `folder`, which only this user may write to.
    pub fn new(folder: PathBuf, script: &'static str) -> Self {
        Self {
            script,
            folder,
            finding_esbuild: Mutex::default(),
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub async fn bundle(&self, job: &BundleJob<'_>) -> Result<Bundled> {
        let mut node = Command::new("node");
        node.env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME"));
        node.arg(self.script_file().map_err(Error::internal)?)
            .arg(self.esbuild().await?);
        let input = serde_json::to_vec(job).map_err(Error::internal)?;
        let Ok(output) = tokio::time::timeout(BUNDLE_TIMEOUT, self.run(&mut node, &input)).await
        else {
            return Err(Error::of_build(vec![
                format!(
                    "bundling took longer than the limit of {} s",
                    BUNDLE_TIMEOUT.as_secs()
                )
                .into(),
            ]));
        };
        // Node's own report names this machine's files, so it is for the log alone.
        let output = output?.map_err(|report| {
            tracing::warn!(report, "the bundler failed");
            // esbuild may be damaged, so the next bundle asks npx again.
            drop(std::fs::remove_file(self.answer_file()));
            Error::of_build(vec![
                "the bundler failed on this code: the operator's log has the cause"
                    .to_owned()
                    .into(),
            ])
        })?;
        let bundled: Bundled = serde_json::from_slice(&output).map_err(Error::internal)?;
        if bundled.diagnostics.is_empty() {
            Ok(bundled)
        } else {
            Err(Error::of_build(bundled.diagnostics))
        }
    }

    fn script_file(&self) -> std::io::Result<PathBuf> {
        let path = std::path::absolute(
            self.folder
                .join(format!("bundler-{}.mjs", Digest::of(self.script))),
        )?;
        if !path
            .metadata()
            .is_ok_and(|file| file.len() == self.script.len() as u64)
        {
            self.write_by_rename(&path, self.script.as_bytes())?;
        }
        Ok(path)
    }

    fn write_by_rename(&self, path: &Path, content: &[u8]) -> std::io::Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let mut temporary = tempfile::NamedTempFile::new_in(&self.folder)?;
        temporary.write_all(content)?;
        temporary.persist(path)?;
        Ok(())
    }

    /// npx takes longer to start than a bundle takes, so its answer is kept for as long as esbuild is there.
    async fn esbuild(&self) -> Result<PathBuf> {
        let _turn = self.finding_esbuild.lock().await;
        let answer = self.answer_file();
        if let Ok(package) = std::fs::read_to_string(&answer).map(PathBuf::from)
            && package.is_absolute()
            && package.join("bin/esbuild").is_file()
        {
            return Ok(package);
        }
        let package = self.fetch_esbuild().await?;
        if let Err(error) = self.write_by_rename(&answer, package.as_os_str().as_encoded_bytes()) {
            tracing::warn!(%error, "the path of esbuild cannot be kept, so builds will be slower");
        }
        Ok(package)
    }

    /// An answer holds only for the npm cache that it came from.
    fn answer_file(&self) -> PathBuf {
        let npm_cache = ["HOME", "npm_config_cache", "NPM_CONFIG_CACHE"].map(|name| {
            std::env::var_os(name)
                .unwrap_or_default()
                .into_encoded_bytes()
        });
        self.folder
            .join(format!("{ESBUILD}-{}.path", Digest::of_parts(&npm_cache)))
    }

    async fn fetch_esbuild(&self) -> Result<PathBuf> {
        let mut npx = Command::new("npx");
        npx.env_clear().envs(
            std::env::vars_os()
                .filter(|(name, _)| !name.as_encoded_bytes().starts_with(b"TOOLBAY_")),
        );
        npx.args([
            "--yes",
            "--prefer-offline",
            "--package",
            ESBUILD,
            "--call",
            "command -v esbuild",
        ]);
        let output = tokio::time::timeout(FETCH_TIMEOUT, self.run(&mut npx, &[]))
            .await
            .unwrap_or_else(|_| Ok(Err("no answer".to_owned())))?;
        let command = output.and_then(|path| {
            Path::new(String::from_utf8_lossy(&path).trim())
                .canonicalize()
                .map_err(|error| error.to_string())
        });
        let command = command.map_err(|report| {
            tracing::error!(report, "npx cannot fetch {ESBUILD}");
            Code::BundlerUnavailable.because(format!(
                "npx cannot fetch {ESBUILD}: run `npx --yes {ESBUILD} --version` as toolbay's user to see why"
            ))
        })?;
        // The command is <package>/bin/esbuild.
        Ok(command.ancestors().nth(2).unwrap_or(&command).to_owned())
    }

    /// Gives standard output or, when the program fails, the start of standard error.
    async fn run(&self, command: &mut Command, input: &[u8]) -> Result<Result<Vec<u8>, String>> {
        command
            .current_dir(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| {
            let program = command.as_std().get_program().display();
            Code::BundlerUnavailable.because(format!(
                "`{program}` cannot be run ({error}): to build TypeScript, install Node 20 or later, with npm"
            ))
        })?;
        if let Some(mut stdin) = child.stdin.take() {
            // A child that stops reading has died, and its status says why.
            drop(stdin.write_all(input).await);
        }
        let output = child.wait_with_output().await.map_err(Error::internal)?;
        Ok(if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(excerpt(&String::from_utf8_lossy(&output.stderr), 2000))
        })
    }
}
