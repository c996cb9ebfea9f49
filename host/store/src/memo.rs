//! Spares a call the reads whose answer cannot have changed.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use quick_cache::sync::Cache;
use toolbay_model::OrgId;

use crate::Result;
use crate::database::{Audience, Database};
use crate::shared_reads::SharedReads;

/// Two orgs that share one cost each other a read by key now and then.
const STRIPES: usize = 4096;
/// Only what many calls ask for at once gains by it.
const MAX_SHARED_READS: usize = 256;

/// When each org's rows last changed, by a count of the changes. Only a process that sees every write can keep it.
pub struct ChangeTimes {
    now: AtomicU64,
    of_everyone: Changes,
    of_orgs: Vec<Changes>,
    hasher: RandomState,
}

#[derive(Default)]
struct Changes {
    latest: AtomicU64,
    under_way: AtomicU64,
}

/// Spans a commit. Other reads see the new rows before the commit returns, so no memo may answer meanwhile.
pub struct ChangeUnderWay<'a> {
    now: &'a AtomicU64,
    changes: &'a Changes,
}

impl Drop for ChangeUnderWay<'_> {
    fn drop(&mut self) {
        let now = self.now.fetch_add(1, SeqCst) + 1;
        self.changes.latest.fetch_max(now, SeqCst);
        self.changes.under_way.fetch_sub(1, SeqCst);
    }
}

/// Where [`ChangeTimes`] notes an audience's changes.
#[derive(Clone, Copy)]
pub struct Stripe(Option<usize>);

impl Default for ChangeTimes {
    fn default() -> Self {
        Self {
            now: AtomicU64::new(0),
            of_everyone: Changes::default(),
            of_orgs: (0..STRIPES).map(|_| Changes::default()).collect(),
            hasher: RandomState::new(),
        }
    }
}

impl ChangeTimes {
    pub fn stripe(&self, audience: Audience) -> Stripe {
        match audience {
            Audience::Org(org) => Stripe(Some(self.hasher.hash_one(org) as usize % STRIPES)),
            Audience::Everyone => Stripe(None),
        }
    }

    /// Comes before a commit. What it gives is dropped after the commit, and before its writer is told.
    pub fn begin_change(&self, stripe: Stripe) -> ChangeUnderWay<'_> {
        let changes = self.of(stripe);
        changes.under_way.fetch_add(1, SeqCst);
        ChangeUnderWay {
            now: &self.now,
            changes,
        }
    }

    fn of(&self, stripe: Stripe) -> &Changes {
        stripe
            .0
            .map_or(&self.of_everyone, |index| &self.of_orgs[index])
    }

    fn has_changed_since(&self, stripe: Stripe, time: u64) -> bool {
        [self.of(stripe), &self.of_everyone]
            .iter()
            .any(|changes| changes.under_way.load(SeqCst) > 0 || changes.latest.load(SeqCst) > time)
    }
}

/// Each entry is good until its org's next change. On a database that other hosts share, nothing is kept, and concurrent calls share a read.
pub struct Memo<K, V> {
    remembered: Cache<K, Remembered<V>>,
    shared: SharedReads<K, Result<Option<V>>>,
}

#[derive(Clone)]
struct Remembered<V> {
    read_at: u64,
    stripe: Stripe,
    value: V,
}

impl<K: Eq + Hash + Clone, V: Clone> Memo<K, V> {
    pub fn new(entries: usize) -> Self {
        Self {
            remembered: Cache::new(entries),
            shared: SharedReads::new(MAX_SHARED_READS),
        }
    }

    /// `None` is not kept, as anybody can ask for what is not there. `org_of` says whose row a value is.
    pub async fn get_or_read(
        &self,
        database: &dyn Database,
        key: K,
        read: impl Future<Output = Result<Option<V>>>,
        org_of: impl FnOnce(&V) -> OrgId,
    ) -> Result<Option<V>> {
        let Some(changes) = database.change_times() else {
            return self.shared.read(&key, read).await;
        };
        if let Some(remembered) = self.remembered.get(&key)
            && !changes.has_changed_since(remembered.stripe, remembered.read_at)
        {
            return Ok(Some(remembered.value));
        }
        let read_at = changes.now.load(SeqCst);
        let value = read.await?;
        if let Some(value) = value.clone() {
            let stripe = changes.stripe(Audience::Org(&org_of(&value)));
            self.remembered.insert(
                key,
                Remembered {
                    read_at,
                    stripe,
                    value,
                },
            );
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::database::tests::{TestDatabase, insert};

    #[tokio::test]
    async fn a_write_costs_only_its_own_org_a_read() {
        let test = TestDatabase::of_numbers().await;
        let database = &*test.database;
        let memo = Memo::new(8);
        let own = OrgId::default();
        let read = async |value: i32| {
            memo.get_or_read(database, (), async { Ok(Some(value)) }, |_| own.clone())
                .await
                .unwrap()
        };
        let Some(changes) = database.change_times() else {
            assert_eq!([read(1).await, read(2).await], [Some(1), Some(2)]);
            return;
        };
        let stripe_of = |org: &OrgId| changes.stripe(Audience::Org(org)).0;
        let mut others = (0..).map(|number| OrgId::parse(&format!("org{number}")).unwrap());
        let other = others
            .find(|other| stripe_of(other) != stripe_of(&own))
            .unwrap();

        assert_eq!(read(1).await, Some(1));
        database
            .write_for(Audience::Org(&other), insert(&[1]).remove(0))
            .await
            .unwrap();
        assert_eq!(read(2).await, Some(1));
        database
            .write_for(Audience::Org(&own), insert(&[2]).remove(0))
            .await
            .unwrap();
        assert_eq!(read(3).await, Some(3));
        database
            .begin(Audience::Everyone)
            .await
            .unwrap()
            .commit()
            .await
            .unwrap();
        assert_eq!(read(4).await, Some(4));
    }

    #[tokio::test]
    async fn nothing_is_answered_from_memory_while_a_commit_is_under_way() {
        let test = TestDatabase::of_numbers().await;
        let database = &*test.database;
        let memo = Memo::new(8);
        let org = OrgId::default();
        let read = async |value: i32| {
            memo.get_or_read(database, (), async { Ok(Some(value)) }, |_| org.clone())
                .await
                .unwrap()
        };

        assert_eq!(read(1).await, Some(1));
        let change = database
            .change_times()
            .map(|changes| changes.begin_change(changes.stripe(Audience::Org(&org))));
        assert_eq!([read(2).await, read(3).await], [Some(2), Some(3)]);
        drop(change);
        assert_eq!(read(4).await, Some(4));
    }
}
