//! The last stage against a real ledger, with none of the services above it.

use std::time::Duration;

use tempfile::TempDir;
use toolbay_auth::{Kms, KmsSettings, MasterKey, first_admin};
use toolbay_egress::Egress;
use toolbay_ledger::{
    Asset, AuditQuery, IdempotencySettings, KeyedCall, RecordSettings, Records, Replica, Use,
    Window,
};
use toolbay_limits::Tasks;
use toolbay_model::{MIB, Record};
use toolbay_store::{StoreLocation, Stores};

use super::*;
use crate::Call;

struct Ledger {
    finisher: Finisher,
    records: Arc<Records>,
    _folder: TempDir,
}

impl Ledger {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let stores = Stores::open(
            &StoreLocation::Folder(folder.path().to_owned()),
            Default::default(),
        )
        .await
        .unwrap();
        let tasks = Tasks::default();
        let egress = Arc::new(Egress::for_user(Default::default()));
        let keys = KmsSettings {
            master_key: MasterKey::parse(&MasterKey::generate()).unwrap(),
            previous_key: None,
            vault: None,
            accepts_loss: false,
        };
        let kms = Kms::start(keys, stores.sealed, Arc::clone(&egress), &tasks)
            .await
            .unwrap();
        let replica = Replica::join(stores.replicas, &tasks).await.unwrap();
        let settings = RecordSettings {
            fee_cents: 0,
            retention: None,
        };
        let records = Records::start(stores.records, replica, settings, &tasks)
            .await
            .unwrap();
        let settings = IdempotencySettings {
            lifetime: Duration::from_hours(1),
            bytes_per_org: MIB,
        };
        let idempotency = Idempotency::start(stores.idempotency, kms, settings, &tasks);
        let asset = Asset {
            name: String::new(),
            version: String::new(),
            decimals: 6,
        };
        let payments = Payments::new(stores.payments, egress, asset, None);
        Self {
            finisher: Finisher::new(payments, idempotency, Arc::default()),
            records,
            _folder: folder,
        }
    }

    fn attempt(&self) -> Attempt {
        let caller = (*first_admin().unwrap()).clone();
        Attempt::begin(
            Call::new(caller, "request".into(), "tool".to_owned(), None),
            &self.records,
        )
    }

    async fn use_key(&self, attempt: &Attempt) -> Use {
        let call = KeyedCall {
            key: "key",
            caller: &attempt.call.caller,
            tool: "tool",
            canonical_arguments: "{}",
        };
        self.finisher
            .idempotency
            .claim(call, &attempt.record)
            .await
            .unwrap()
    }

    /// A call that holds a key and an open record when one of its stages panics.
    async fn call_that_panics(&self, after_a_deed: bool) -> Error {
        let attempt = self.attempt();
        let mut holds = Holds::default();
        let stages = async {
            if let Use::First(hold) = self.use_key(&attempt).await {
                holds.key = Some(hold);
            }
            attempt.record.open().await?;
            if after_a_deed {
                attempt.effects.mark()?;
            }
            panic!("a stage has a bug");
        };
        let result = attempt.watch(stages).await;
        self.finisher
            .finish(&attempt, holds, result)
            .await
            .unwrap_err()
    }

    async fn closed_records(&self) -> Vec<Record> {
        let admin = first_admin().unwrap();
        let page = self
            .records
            .search(&admin, AuditQuery::default(), &Window::default())
            .await;
        page.unwrap().items
    }
}

#[tokio::test]
async fn a_panic_in_a_stage_closes_the_record() {
    let ledger = Ledger::new().await;
    let error = ledger.call_that_panics(true).await;
    assert_eq!(error.code, Code::Internal);

    let records = ledger.closed_records().await;
    assert_eq!(records.len(), 1);
    assert_eq!(records[0].code.as_deref(), Some("internal"));
    assert_eq!(records[0].details["mayHaveRun"], true);
}

#[tokio::test]
async fn a_panic_after_a_deed_is_what_a_repeat_gets() {
    let ledger = Ledger::new().await;
    ledger.call_that_panics(true).await;
    let repeat = ledger.use_key(&ledger.attempt()).await;
    assert!(matches!(repeat, Use::Repeat(Err(error)) if error.extra.may_have_run));
}

#[tokio::test]
async fn a_panic_before_any_deed_frees_the_key() {
    let ledger = Ledger::new().await;
    ledger.call_that_panics(false).await;
    assert!(matches!(
        ledger.use_key(&ledger.attempt()).await,
        Use::First(_)
    ));
}
