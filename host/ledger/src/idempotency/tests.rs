//! Idempotency keys against a real store.

use serde_json::value::to_raw_value;
use tempfile::TempDir;
use toolbay_auth::{KmsSettings, MasterKey, first_admin};
use toolbay_egress::Egress;
use toolbay_model::{CALL_ACTION, Outcome};
use toolbay_store::{StoreLocation, Stores};

use super::*;
use crate::{RecordOutcome, RecordSettings, Records, Replica};

struct Keys {
    idempotency: Arc<Idempotency>,
    records: Arc<Records>,
    _folder: TempDir,
}

impl Keys {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let location = StoreLocation::Folder(folder.path().to_owned());
        let stores = Stores::open(&location, Default::default()).await.unwrap();
        let tasks = Tasks::default();
        let keys = KmsSettings {
            master_key: MasterKey::parse(&MasterKey::generate()).unwrap(),
            previous_key: None,
            vault: None,
            accepts_loss: false,
        };
        let kms = Kms::start(
            keys,
            stores.sealed,
            Arc::new(Egress::for_user(Default::default())),
            &tasks,
        )
        .await;
        let replica = Replica::join(stores.replicas, &tasks).await.unwrap();
        let settings = RecordSettings {
            fee_cents: 0,
            retention: None,
        };
        let records = Records::start(stores.records, replica, settings, &tasks).await;
        let settings = IdempotencySettings {
            lifetime: Duration::from_hours(1),
            bytes_per_org: MIB,
        };
        Self {
            idempotency: Idempotency::start(stores.idempotency, kms.unwrap(), settings, &tasks),
            records: records.unwrap(),
            _folder: folder,
        }
    }

    async fn claim(&self, arguments: &str) -> (Use, CallRecord) {
        let caller = first_admin().unwrap();
        let record = self
            .records
            .begin(&caller, CALL_ACTION, "tool", "request".into(), None);
        let call = KeyedCall {
            key: "key",
            caller: &caller,
            tool: "tool",
            canonical_arguments: arguments,
        };
        (self.idempotency.claim(call, &record).await.unwrap(), record)
    }

    async fn run_first(&self, effect: Effect, ending: Result<Called>) {
        let (Use::First(hold), record) = self.claim("{}").await else {
            panic!("the key is taken");
        };
        let key = self.idempotency.finish(hold, effect, &ending);
        let outcome = RecordOutcome::answered(Outcome::Ok, 200);
        record.close(outcome, effect, Some(key)).await.unwrap();
    }

    async fn repeat(&self, arguments: &str) -> Result<Called> {
        match self.claim(arguments).await.0 {
            Use::Repeat(ending) => ending,
            Use::First(_) => panic!("the key is free"),
        }
    }
}

fn result(text: &str) -> Called {
    Called {
        value: to_raw_value(text).unwrap(),
        is_error: false,
        in_mcp_form: false,
        receipt: None,
        passed_guards: Vec::new(),
        is_replay: false,
        giver: None,
    }
}

#[tokio::test]
async fn a_repeat_gets_the_first_result() {
    let keys = Keys::new().await;
    keys.run_first(Effect::Completed, Ok(result("first"))).await;
    let repeat = keys.repeat("{}").await.unwrap();
    assert_eq!(repeat.value.get(), r#""first""#);
    assert!(repeat.is_replay);
}

#[tokio::test]
async fn a_key_serves_no_other_arguments() {
    let keys = Keys::new().await;
    keys.run_first(Effect::Completed, Ok(result("first"))).await;
    let refusal = keys.repeat(r#"{"a":1}"#).await.unwrap_err();
    assert_eq!(refusal.code, Code::IdempotencyKeyReused);
}

#[tokio::test]
async fn a_repeat_waits_for_a_call_that_is_running() {
    let keys = Keys::new().await;
    let _running = keys.claim("{}").await;
    assert_eq!(keys.repeat("{}").await.unwrap_err().code, Code::InProgress);
}

#[tokio::test]
async fn only_the_effect_decides_whether_a_failure_frees_the_key() {
    let keys = Keys::new().await;
    let failure = Code::NeedsCredential.because("sign in");
    keys.run_first(Effect::None, Err(failure.clone())).await;
    keys.run_first(Effect::Possible, Err(failure)).await;
    assert_eq!(
        keys.repeat("{}").await.unwrap_err().code,
        Code::NeedsCredential
    );
}
