//! Where the three stores are, and opening them there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use toolbay_model::Secret;

use crate::database::Database;
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;
use crate::{Result, migration};

pub enum StoreLocation {
    /// SQLite files, in a folder that exists.
    Folder(PathBuf),
    Postgres {
        url: Secret,
        /// Trusted beside the system's.
        authorities: Vec<CertificateDer<'static>>,
        connections: usize,
    },
}

/// In a folder each is a file. In PostgreSQL they are tables of one database.
#[derive(Debug, Clone, Copy)]
pub enum Store {
    Registry = 0,
    Catalog = 1,
    Ledger = 2,
}

impl Store {
    pub const ALL: [Self; 3] = [Self::Registry, Self::Catalog, Self::Ledger];

    pub fn name(self) -> &'static str {
        match self {
            Self::Registry => "registry",
            Self::Catalog => "catalog",
            Self::Ledger => "ledger",
        }
    }

    pub fn file_in(self, folder: &Path) -> PathBuf {
        folder.join(format!("tools-{}.db", self.name()))
    }
}

pub struct Databases {
    pub registry: Arc<dyn Database>,
    pub catalog: Arc<dyn Database>,
    pub ledger: Arc<dyn Database>,
}

impl Databases {
    pub fn of(&self, store: Store) -> &dyn Database {
        match store {
            Store::Registry => &*self.registry,
            Store::Catalog => &*self.catalog,
            Store::Ledger => &*self.ledger,
        }
    }
}

impl StoreLocation {
    /// Also brings them to the current format.
    pub(crate) async fn open(&self) -> Result<Databases> {
        let databases = match self {
            Self::Folder(folder) => Databases {
                registry: Arc::new(Sqlite::open(Store::Registry.file_in(folder))?),
                catalog: Arc::new(Sqlite::open(Store::Catalog.file_in(folder))?),
                ledger: Arc::new(Sqlite::open(Store::Ledger.file_in(folder))?),
            },
            Self::Postgres {
                url,
                authorities,
                connections,
            } => {
                let server = Postgres::connect(url.expose(), authorities, *connections)?;
                Databases {
                    registry: Arc::new(server.store(Store::Registry)),
                    catalog: Arc::new(server.store(Store::Catalog)),
                    ledger: Arc::new(server.store(Store::Ledger)),
                }
            }
        };
        migration::bring_up_to_date(&databases).await?;
        Ok(databases)
    }
}
