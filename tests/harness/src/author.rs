//! A plugin author's machine: a folder outside the checkout, and `toolbay plugin`.

use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::{Api, binary, shared_cache, target_folder};

pub struct Author(TempDir);

impl Author {
    #[expect(clippy::new_without_default, reason = "it makes a folder")]
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    /// By rename, as editors do, so that a watcher never sees half a file.
    pub fn write(&self, relative: &str, content: &str) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(".saving"), content).unwrap();
        std::fs::rename(self.path(".saving"), self.path(relative)).unwrap();
    }

    /// `toolbay plugin <arguments>`, in that folder.
    pub fn command(&self, host: &Api, folder: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command
            .arg("plugin")
            .args(arguments)
            .current_dir(self.path(folder));
        command.envs([
            ("TOOLBAY_URL", host.url.as_str()),
            ("TOOLBAY_KEY", &host.key),
            ("npm_config_offline", "true"),
        ]);
        command.env("TOOLBAY_CACHE_DIR", shared_cache());
        command.env("CARGO_TARGET_DIR", target_folder().join("tmp/starters"));
        command
    }

    /// Gives standard output.
    #[track_caller]
    pub fn run(&self, host: &Api, folder: &str, arguments: &[&str]) -> String {
        succeed(&mut self.command(host, folder, arguments))
    }

    /// Gives standard error.
    #[track_caller]
    pub fn fail(&self, host: &Api, folder: &str, arguments: &[&str]) -> String {
        let Output { status, stderr, .. } = self.command(host, folder, arguments).output().unwrap();
        assert!(!status.success());
        String::from_utf8(stderr).unwrap()
    }
}

/// Gives standard output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let stdout = String::from_utf8(stdout).unwrap();
    assert!(
        status.success(),
        "{stdout}{}",
        String::from_utf8_lossy(&stderr)
    );
    stdout
}

/// What a command that has to fail writes to standard error.
pub fn fail(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        !output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
    String::from_utf8(output.stderr).unwrap()
}
