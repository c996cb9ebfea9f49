//! The copy of a public registry, and the operator's curation of it.

use std::sync::Arc;

use toolbay_model::catalog::{CatalogEntry, CatalogListing, Curation, EntryStatus};
use toolbay_model::{boxed, time};

use crate::Result;
use crate::database::{Audience, Database, sql};
use crate::value::{Json, Row, Rows, Value};

#[derive(Clone)]
pub struct CatalogStore {
    database: Arc<dyn Database>,
}

#[derive(Debug, Default)]
pub struct CatalogFilter {
    /// Words that must all be there, each as literal text in any letter case.
    pub text: String,
    pub only_featured: bool,
    pub only_official: bool,
    pub with_hidden: bool,
    /// `None` is all but the deleted.
    pub status: Option<EntryStatus>,
}

#[derive(Debug, Default)]
pub struct Merged {
    pub added: usize,
    pub updated: usize,
}

const LISTING: &str =
    "SELECT e.entry, e.registry, e.synced_at, c.hidden, c.featured, c.official, c.logo
                       FROM entries e LEFT JOIN curation c ON c.id = e.id";

/// Any further words are taken with the last of these, as a phrase.
const MAX_WORDS: usize = 8;

fn read(row: &mut Row) -> Result<CatalogListing> {
    Ok(CatalogListing {
        entry: row.take_json()?,
        registry: row.take()?,
        synced_at_ms: row.take()?,
        curation: Curation {
            hidden: row.take()?,
            featured: row.take()?,
            official: row.take()?,
            logo: row.take()?,
        },
    })
}

/// Letter by letter, as `str::to_lowercase` would spell a sigma by where it stands.
fn folded(text: &str) -> String {
    text.chars()
        .filter(|letter| !letter.is_control())
        .flat_map(char::to_lowercase)
        .collect()
}

impl CatalogFilter {
    /// From `FROM` on, with its parameters.
    fn matches(&self) -> (String, Vec<Value>) {
        let mut text = "FROM listings l LEFT JOIN curation c ON c.id = l.id
            WHERE COALESCE(c.featured, 0) >= $1 AND COALESCE(c.official, l.official) >= $2
              AND COALESCE(c.hidden, 0) <= $3 AND COALESCE(l.status = $4, l.status <> 'deleted')"
            .to_owned();
        let mut parameters = sql!(
            "",
            self.only_featured,
            self.only_official,
            self.with_hidden,
            self.status
        )
        .parameters;
        let words = folded(&self.text);
        for word in words.splitn(MAX_WORDS, ' ').filter(|word| !word.is_empty()) {
            let literal = word
                .replace('\\', r"\\")
                .replace('%', r"\%")
                .replace('_', r"\_");
            parameters.extend(sql!("", format!("%{literal}%")).parameters);
            text += &format!(r" AND l.words LIKE ${} ESCAPE '\'", parameters.len());
        }
        (text, parameters)
    }
}

impl CatalogStore {
    pub(crate) fn new(database: Arc<dyn Database>) -> Self {
        Self { database }
    }

    /// Whether other hosts may be syncing it too.
    pub fn is_shared(&self) -> bool {
        self.database.is_shared()
    }

    #[boxed]
    pub async fn listing(&self, id: &str) -> Result<Option<CatalogListing>> {
        self.database
            .lookup(sql!(format!("{LISTING} WHERE e.id = $1"), id))
            .await?
            .read_first(read)
    }

    #[boxed]
    pub async fn count(&self, filter: &CatalogFilter) -> Result<usize> {
        let (matches, parameters) = filter.matches();
        let mut statement = sql!(format!("SELECT COUNT(*) {matches}"));
        statement.parameters = parameters;
        Ok(self
            .database
            .scan(statement)
            .await?
            .read_first(Row::take)?
            .unwrap_or(0))
    }

    /// Featured first, then by name.
    #[boxed]
    pub async fn page(
        &self,
        filter: &CatalogFilter,
        limit: usize,
        offset: usize,
    ) -> Result<Vec<CatalogListing>> {
        let (matches, parameters) = filter.matches();
        let text = format!(
            "{LISTING} JOIN (SELECT l.id, l.name, COALESCE(c.featured, 0) AS featured {matches}
                             ORDER BY 3 DESC, 2 LIMIT ${} OFFSET ${}) page ON page.id = e.id
             ORDER BY page.featured DESC, page.name",
            parameters.len() + 1,
            parameters.len() + 2
        );
        let mut statement = sql!(text, limit, offset);
        statement.parameters.splice(..0, parameters);
        self.database.scan(statement).await?.read_all(read)
    }

    /// Fields that are `None` stay as they are.
    #[boxed]
    pub async fn curate(&self, id: &str, change: &Curation) -> Result<()> {
        let statement = sql!(
            "INSERT INTO curation (id, hidden, featured, official, logo) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET hidden = COALESCE($2, curation.hidden), featured = COALESCE($3, curation.featured),
                official = COALESCE($4, curation.official), logo = COALESCE($5, curation.logo)",
            id,
            change.hidden,
            change.featured,
            change.official,
            change.logo,
        );
        self.database.write(statement).await.map(drop)
    }

    /// Writes those that are new or changed, all or none, and gives how many of each. No two have the same name.
    #[boxed]
    pub async fn merge(&self, registry: &str, entries: Vec<CatalogEntry>) -> Result<Merged> {
        let mut statements = Vec::new();
        let mut merged = Merged::default();
        for entry in entries {
            let id = entry.id();
            let is_same = sql!(
                "SELECT CASE WHEN entry = $2 AND registry = $3 THEN 1 ELSE 0 END FROM entries WHERE id = $1",
                id,
                Json(&entry),
                registry
            );
            match self.database.lookup(is_same).await?.read_first(Row::take)? {
                Some(true) => continue,
                Some(false) => merged.updated += 1,
                // Mostly spam, which was never in this catalog.
                None if entry.status == EntryStatus::Deleted => continue,
                None => merged.added += 1,
            }
            let words = [
                &entry.name,
                entry.title.as_deref().unwrap_or_default(),
                &entry.description,
            ]
            .map(folded);
            statements.extend([
                sql!(
                    "INSERT INTO listings (id, name, status, official, words) VALUES ($1, $2, $3, $4, $5)
                     ON CONFLICT (id) DO UPDATE SET status = $3, official = $4, words = $5",
                    id,
                    entry.name,
                    entry.status,
                    entry.is_official(&Curation::default()),
                    words.join("\n"),
                ),
                sql!(
                    "INSERT INTO entries (id, registry, synced_at, entry) VALUES ($1, $2, $3, $4)
                     ON CONFLICT (id) DO UPDATE SET registry = $2, synced_at = $3, entry = $4",
                    id,
                    registry,
                    time::now_ms(),
                    Json(&entry),
                ),
            ]);
        }
        if !statements.is_empty() {
            let mut transaction = self.database.begin(Audience::Everyone).await?;
            transaction.run(statements).await?;
            transaction.commit().await?;
        }
        Ok(merged)
    }

    /// When the latest sync that reached its end began.
    #[boxed]
    pub async fn synced_up_to(&self, registry: &str) -> Result<Option<i64>> {
        let statement = sql!("SELECT started_at FROM syncs WHERE registry = $1", registry);
        self.database.lookup(statement).await?.read_first(Row::take)
    }

    #[boxed]
    pub async fn mark_synced(&self, registry: &str, started_at_ms: i64) -> Result<()> {
        let text = "INSERT INTO syncs (registry, started_at) VALUES ($1, $2)
                    ON CONFLICT (registry) DO UPDATE SET started_at = $2";
        self.database
            .write(sql!(text, registry, started_at_ms))
            .await
            .map(drop)
    }
}
