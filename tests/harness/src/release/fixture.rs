//! Opens what a release stored with the binary under test.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::services::Services;
use super::{ADMIN_KEY, Deployment, MASTER_KEY, Manifest, archive, releases_folder};
use crate::Toolbay;
use crate::postgres::database_under_test;

const KEYS: [(&str, &str); 2] = [("ADMIN_KEY", ADMIN_KEY), ("MASTER_KEY", MASTER_KEY)];

pub struct Release {
    folder: PathBuf,
}

#[derive(Debug, Clone, Copy)]
pub enum Fixture {
    /// The data folder or, when PostgreSQL is under test, the dump.
    Store,
    /// The backup, restored into the kind of store that is under test.
    Backup,
}

impl Release {
    pub fn all() -> Vec<Self> {
        let mut folders: Vec<_> = fs::read_dir(releases_folder())
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_dir())
            .collect();
        folders.sort();
        assert!(!folders.is_empty(), "tests/releases has no release");
        folders.into_iter().map(|folder| Self { folder }).collect()
    }

    /// A folder with `org.yaml` and `component.wasm`.
    pub fn files(&self) -> TempDir {
        self.unpack("files")
    }

    pub async fn open(&self, fixture: Fixture) -> Deployment {
        self.open_with(fixture, Services::start().await, &[])
    }

    /// For a test that changes the services before the host starts, or that has settings of its own.
    pub fn open_with(
        &self,
        fixture: Fixture,
        services: Services,
        more_settings: &[(&str, &str)],
    ) -> Deployment {
        let mut settings = services.settings();
        settings.extend(more_settings);
        let database = database_under_test();
        if let Some(database) = &database {
            settings.push(("DATABASE_URL", &database.url));
        }

        let unpacked;
        let host = match (fixture, &database) {
            (Fixture::Backup, _) => {
                unpacked = self.unpack("backup");
                settings.extend(KEYS);
                Toolbay::restored_from(&unpacked.path().join("backup"), &settings)
            }
            (Fixture::Store, Some(database)) => {
                unpacked = self.unpack("postgres");
                database.load(&unpacked.path().join("dump.sql"));
                settings.extend(KEYS);
                Toolbay::start_with(&settings)
            }
            (Fixture::Store, None) => {
                unpacked = self.unpack("sqlite");
                let move_in = |data: &Path| fs::rename(unpacked.path().join("data"), data).unwrap();
                Toolbay::start_prepared(move_in, &settings)
            }
        };
        Deployment {
            host,
            database,
            services,
            manifest: Manifest::read(unpacked.path()),
        }
    }

    fn unpack(&self, name: &str) -> TempDir {
        // A failed test shows this line, and so which fixture it was using.
        eprintln!("opening `{name}` of {}", self.folder.display());
        archive::unpack(&self.folder, name)
    }
}
