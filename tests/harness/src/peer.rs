//! An outside program that serves on loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::project_path;

pub struct Peer {
    pub url: String,
    child: Child,
}

impl Peer {
    /// Runs a script of `tests/peers`, which prints its URL once it listens.
    pub fn node(script: &str, arguments: &[&str]) -> Self {
        let mut node = Command::new("node");
        node.current_dir(project_path("tests/peers")).arg(script).args(arguments).stdout(Stdio::piped());
        let mut child = node.spawn().expect("node is needed: `make interop` says how to get it");
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let url = lines.find(|line| line.starts_with("http://127.0.0.1:"));
        std::thread::spawn(move || lines.count());
        Self {
            child,
            url: url.unwrap_or_else(|| panic!("{script} did not start: `make interop` installs what it needs")),
        }
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
