//! A real PostgreSQL on loopback. With `TEST_BACKEND=postgres`, every host and store of a test run uses one.

mod lent;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tempfile::TempDir;

pub(crate) use self::lent::LentDatabase;
use crate::mock::Port;
use crate::succeed;

pub struct Server {
    folder: TempDir,
    port: Port,
    options: Vec<String>,
    running: Option<Child>,
    databases: AtomicUsize,
}

/// Dropped with this value.
pub struct Database {
    pub url: String,
}

/// Debian keeps the server's programs off the PATH.
fn program(name: &str) -> PathBuf {
    let newest = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .map(|version| version.unwrap().path())
        .max();
    match newest {
        Some(version) => version.join("bin").join(name),
        None => name.into(),
    }
}

/// The server refuses to run as root.
fn owner() -> Option<u32> {
    if !rustix::process::getuid().is_root() {
        return None;
    }
    let id = succeed(Command::new("id").args(["-u", "postgres"]));
    Some(id.trim().parse().unwrap())
}

fn psql(url: &str) -> Command {
    let mut command = Command::new(program("psql"));
    command.args([
        url,
        "--no-psqlrc",
        "--quiet",
        "--tuples-only",
        "--no-align",
        "--set=ON_ERROR_STOP=1",
        "--command",
    ]);
    command
}

pub fn database_under_test() -> Option<Database> {
    // It never crashes, and each of its databases begins by storing the built-in providers.
    const QUICK: [&str; 5] = [
        "fsync=off",
        "full_page_writes=off",
        "wal_level=minimal",
        "max_wal_senders=0",
        "default_toast_compression=lz4",
    ];
    static SHARED: LazyLock<Server> = LazyLock::new(|| Server::start(&QUICK));
    match std::env::var("TEST_BACKEND").as_deref() {
        Ok("postgres") => Some(SHARED.new_database()),
        _ => None,
    }
}

impl Server {
    pub fn start(options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::chown(&folder, owner(), None).unwrap();
        let port = Port::reserve_for_a_program();
        let usual = [
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "max_connections=400",
        ];
        let options = usual
            .iter()
            .chain(options)
            .map(|option| format!("--{option}"))
            .collect();
        let mut server = Self {
            folder,
            port,
            options,
            running: None,
            databases: AtomicUsize::new(0),
        };
        // A collation that is not by bytes, as most deployments have.
        let locale = [
            "--encoding=UTF8",
            "--locale=C",
            "--locale-provider=icu",
            "--icu-locale=en",
        ];
        succeed(
            server
                .command(program("initdb"))
                .args(["--username=postgres", "--auth=trust", "--no-sync", "data"])
                .args(locale),
        );
        server.resume();
        server
    }

    /// Runs as the server's user, in its folder.
    pub fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        if let Some(user) = owner() {
            command.uid(user);
        }
        command.current_dir(&self.folder);
        command
    }

    /// Of the server and all of its children.
    pub fn cpu_time(&self) -> Duration {
        let server: u32 = std::fs::read_to_string(self.path("data/postmaster.pid"))
            .unwrap()
            .lines()
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let children = succeed(Command::new("pgrep").args(["-P", &server.to_string()]));
        children
            .lines()
            .map(|child| child.parse().unwrap())
            .chain([server])
            .map(|id| crate::Process(id).cpu_time())
            .sum()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn resume(&mut self) {
        // The shell stops the server when our pipe to it closes, and clears up if that was because we have gone.
        let script =
            r#""$@" 2>>log & read -r word; kill -QUIT $!; wait; test -n "$word" || rm -r "$PWD""#;
        let mut shell = self.command("sh".into());
        shell
            .args(["-c", script, "sh"])
            .arg(program("postgres"))
            .args(["-D", "data", "-p", &self.port.number().to_string()])
            .args(&self.options);
        self.running = Some(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let answers = || {
            psql(&self.url("postgres"))
                .arg("SELECT 1")
                .output()
                .unwrap()
                .status
                .success()
        };
        for _ in 0..600 {
            if answers() {
                return;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        panic!("PostgreSQL did not start");
    }

    /// At once, as in a crash.
    pub fn stop(&mut self) {
        if let Some(mut shell) = self.running.take() {
            std::io::Write::write_all(shell.stdin.as_mut().unwrap(), b"stop\n").unwrap();
            shell.wait().unwrap();
        }
    }

    fn url(&self, database: &str) -> String {
        let port = self.port.number();
        format!("postgres://postgres@127.0.0.1:{port}/{database}")
    }

    pub fn new_database(&self) -> Database {
        let name = format!("test{}", self.databases.fetch_add(1, Ordering::Relaxed));
        succeed(psql(&self.url("postgres")).arg(format!("CREATE DATABASE {name}")));
        Database {
            url: self.url(&name),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Database {
    pub fn run(&self, sql: &str) -> String {
        succeed(psql(&self.url).arg(sql)).trim().to_owned()
    }

    pub fn dump(&self) -> String {
        succeed(Command::new(program("pg_dump")).args([&self.url, "--exclude-table=blobs"]))
    }

    /// All of it, as SQL that [`Self::load`] takes.
    pub fn whole_dump(&self) -> String {
        succeed(Command::new(program("pg_dump")).args([&self.url, "--no-owner"]))
    }

    pub fn load(&self, dump: &std::path::Path) {
        self.run(&format!("\\include '{}'", dump.display()));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let (server, name) = self.url.rsplit_once('/').unwrap();
        drop(
            psql(&format!("{server}/postgres"))
                .arg(format!("DROP DATABASE {name} WITH (FORCE)"))
                .output(),
        );
    }
}
