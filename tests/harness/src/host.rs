//! The real binary, on a free loopback port and a data folder of its own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use tempfile::TempDir;

use crate::postgres::LentDatabase;
use crate::{Api, Process, binary, eventually, shared_cache, target_folder};

/// Kept among the settings, so that it holds for a restart too.
const LAUNCHER: &str = "TEST_LAUNCHER";
const LAUNCHER_SEPARATOR: &str = "\n";

/// Dereferences to the API as the first admin sees it.
pub struct Toolbay {
    running: Running,
    folder: TempDir,
    settings: BTreeMap<String, String>,
    database: Option<LentDatabase>,
}

/// What a restart replaces.
struct Running {
    root: Api,
    child: Child,
    /// Held open, so that the host can go on writing to it.
    _stdout: BufReader<ChildStdout>,
}

impl Toolbay {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Each setting is named as its variable is, without `TOOLBAY_`. `$NAME` is any other variable.
    pub fn start_with(overrides: &[(&str, &str)]) -> Self {
        Self::start_from(None, |_| {}, overrides)
    }

    /// `prepare` is given the path of the data folder, which does not exist yet.
    pub fn start_prepared(prepare: impl FnOnce(&Path), overrides: &[(&str, &str)]) -> Self {
        Self::start_from(None, prepare, overrides)
    }

    pub fn restored_from(backup: &Path, overrides: &[(&str, &str)]) -> Self {
        Self::start_from(Some(backup), |_| {}, overrides)
    }

    /// `launcher` is a command that sets something up, and then becomes the command that follows it.
    /// `{data}` in it stands for the data folder.
    pub fn start_under(launcher: &[&str], overrides: &[(&str, &str)]) -> Self {
        let launcher = launcher.join(LAUNCHER_SEPARATOR);
        Self::start_with(&[overrides, &[(&format!("${LAUNCHER}"), &launcher)]].concat())
    }

    /// With that limit on open files, which it cannot raise.
    pub fn start_with_descriptors(count: usize, overrides: &[(&str, &str)]) -> Self {
        Self::start_under(&["prlimit", &format!("--nofile={count}")], overrides)
    }

    fn start_from(
        backup: Option<&Path>,
        prepare: impl FnOnce(&Path),
        overrides: &[(&str, &str)],
    ) -> Self {
        let defaults = [
            ("EGRESS_ALLOW", "127.0.0.1/32"),
            ("LISTEN", "127.0.0.1:0"),
            // Port 0 cannot be dialled, so a sync with no mock reaches nothing.
            ("$CLOUD_TOOLS_REGISTRY", "http://127.0.0.1:0"),
            ("$npm_config_offline", "true"),
            ("NPM_REGISTRY", "http://127.0.0.1:0"),
        ];
        let variable = |name: &str| match name.strip_prefix('$') {
            Some(other) => other.to_owned(),
            None => format!("TOOLBAY_{name}"),
        };
        let is_given = |setting: &str| overrides.iter().any(|(name, _)| *name == setting);
        let cache = (!is_given("CACHE_DIR")).then(|| ("CACHE_DIR", shared_cache()));
        let database = if is_given("DATABASE_URL") {
            None
        } else if backup.is_some() {
            LentDatabase::without_tables()
        } else {
            LentDatabase::under_test()
        };
        let url = database
            .as_ref()
            .map(|database| ("DATABASE_URL", database.url.as_str()));
        let settings: BTreeMap<_, _> = defaults
            .iter()
            .chain(&cache)
            .chain(&url)
            .chain(overrides)
            .map(|(name, value)| (variable(name), (*value).to_owned()))
            .collect();
        // Beside the build, as the system's temporary folder may be in memory.
        fs::create_dir_all(target_folder().join("tmp")).unwrap();
        let folder = TempDir::new_in(target_folder().join("tmp")).unwrap();
        prepare(&folder.path().join("data"));
        if let Some(backup) = backup {
            crate::succeed(
                Command::new(binary())
                    .arg("restore")
                    .arg(backup)
                    .arg("--data")
                    .arg(folder.path().join("data"))
                    .envs(&settings),
            );
        }
        Self {
            running: launch(folder.path(), &settings).unwrap(),
            folder,
            settings,
            database,
        }
    }

    /// Kills it without warning, and starts it on the same data. The error is the log of a failed start.
    pub fn restart(&mut self) -> Result<(), String> {
        self.kill();
        self.running = launch(self.folder.path(), &self.settings)?;
        Ok(())
    }

    /// Holds from the next restart.
    pub fn set(&mut self, name: &str, value: &str) {
        self.settings
            .insert(format!("TOOLBAY_{name}"), value.to_owned());
    }

    /// What a second host says when it is started on the same data.
    pub fn refusal_of_a_second_host(&self) -> String {
        match launch(self.folder.path(), &self.settings) {
            Err(log) => log,
            Ok(mut second) => {
                second.child.kill().unwrap();
                second.child.wait().unwrap();
                panic!("a second host started on the same data");
            }
        }
    }

    pub fn kill(&mut self) {
        self.running.child.kill().unwrap();
        self.running.child.wait().unwrap();
    }

    pub fn send_sigterm(&self) {
        kill_process(Pid::from_child(&self.running.child), Signal::TERM).unwrap();
    }

    pub async fn exit_status(&mut self) -> ExitStatus {
        eventually("the host has stopped", async || {
            self.running.child.try_wait().unwrap().is_some()
        })
        .await;
        self.running.child.wait().unwrap()
    }

    /// Runs SQL behind the host's back, and gives the first value of any answer. `store` is `registry` or `ledger`.
    pub fn run_sql(&self, store: &str, sql: &str) -> String {
        if let Some(database) = &self.database {
            return database.tamper(sql);
        }
        let file = rusqlite::Connection::open(self.data_folder().join(format!("tools-{store}.db")))
            .unwrap();
        rusqlite::OptionalExtension::optional(file.query_row(sql, [], |row| row.get(0)))
            .unwrap()
            .unwrap_or_default()
    }

    /// On a shared store it takes some seconds to tell that a host has died.
    pub async fn until_recovered(&self) {
        if let Some(database) = &self.database {
            let is_alone = async || database.run("SELECT COUNT(*) FROM replicas") == "1";
            eventually("the dead host's calls are closed", is_alone).await;
        }
    }

    /// Makes every write to a file fail, as on a full disk, or work again.
    pub fn set_disk_full(&self, is_full: bool) {
        prlimit(
            Some(Pid::from_child(&self.running.child)),
            Resource::Fsize,
            Rlimit {
                current: is_full.then_some(0),
                maximum: None,
            },
        )
        .unwrap();
    }

    /// Runs another of the binary's commands on this host's stores.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(binary());
        command
            .arg(name)
            .arg("--data")
            .arg(self.data_folder())
            .envs(&self.settings);
        command
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// The names of the files, the log among them, in which `text` can be read.
    pub fn files_holding(&self, text: &str) -> Vec<String> {
        let mut pending = vec![self.folder.path().to_owned()];
        let mut found = Vec::new();
        if let Some(database) = &self.database
            && database.dump().contains(text)
        {
            found.push("the database".to_owned());
        }
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(
                    fs::read_dir(path)
                        .unwrap()
                        .map(|entry| entry.unwrap().path()),
                );
            } else if String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(text) {
                found.push(path.file_name().unwrap().to_string_lossy().into_owned());
            }
        }
        found
    }

    pub fn process(&self) -> Process {
        Process(self.running.child.id())
    }
}

fn launch(folder: &Path, settings: &BTreeMap<String, String>) -> Result<Running, String> {
    let log = File::options()
        .create(true)
        .append(true)
        .open(folder.join("log"))
        .unwrap();
    let mut command = binary_under(settings.get(LAUNCHER), &folder.join("data"));
    for (inherited, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("TOOLBAY_") || name.starts_with("CLOUD_TOOLS_"))
    {
        command.env_remove(inherited);
    }
    command
        .arg("serve")
        .arg("--data")
        .arg(folder.join("data"))
        .envs(settings)
        .stdout(Stdio::piped())
        .stderr(log);
    let mut child = command.spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    let mut line = String::new();
    stdout.read_line(&mut line).unwrap();
    let Some(url) = line.trim().strip_prefix("toolbay is listening on ") else {
        assert!(!child.wait().unwrap().success());
        return Err(fs::read_to_string(folder.join("log")).unwrap());
    };
    let key = match settings.get("TOOLBAY_ADMIN_KEY") {
        Some(given) => given.clone(),
        None => fs::read_to_string(folder.join("data/admin.key")).unwrap(),
    };
    Ok(Running {
        root: Api::new(url, key.trim()),
        child,
        _stdout: stdout,
    })
}

fn binary_under(launcher: Option<&String>, data: &Path) -> Command {
    let Some(launcher) = launcher else {
        return Command::new(binary());
    };
    let launcher = launcher.replace("{data}", data.to_str().unwrap());
    let mut words = launcher.split(LAUNCHER_SEPARATOR);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).arg(binary());
    command
}

impl Deref for Toolbay {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.running.root
    }
}

impl Drop for Toolbay {
    fn drop(&mut self) {
        let earlier_exit = self.running.child.try_wait().unwrap();
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let earlier = log.lines().count().saturating_sub(20);
            for line in log.lines().skip(earlier) {
                eprintln!("toolbay: {line}");
            }
            // A crash leaves nothing in the log.
            if let Some(status) = earlier_exit {
                eprintln!("toolbay had ended already, with {status}");
            }
        }
    }
}
