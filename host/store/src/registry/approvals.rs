//! Held calls. Each change of state is one conditional write, so of many hosts only one makes it.

use toolbay_model::approval::{Approval, ApprovalDecision, ApprovalState};
use toolbay_model::{Digest, OrgId, RecordId, UserId, boxed, time};

use super::{NewEvent, RegistryDatabase, webhooks};
use crate::database::{Audience, Statement, sql};
use crate::value::{Json, Row, Rows};
use crate::{Result, handle};

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, state, user_name, held_call, created_at, expires_at, decision FROM approvals ",
            $rest
        )
    };
}

fn read(row: &mut Row) -> Result<Approval> {
    Ok(Approval {
        id: row.take()?,
        state: row.take()?,
        user: row.take()?,
        call: row.take_json()?,
        created_at_ms: row.take()?,
        expires_at_ms: row.take()?,
        decision: row
            .take::<Option<Json<_>>>()?
            .map(|Json(decision)| decision),
    })
}

fn select_open(binding: Digest) -> Statement {
    sql!(
        select!("WHERE binding = $1 AND state <> 'used' AND expires_at > $2 ORDER BY id"),
        binding,
        time::now_ms()
    )
}

handle!(
    /// Calls that wait for a decision, and those that have had one.
    ApprovalStore,
    RegistryDatabase
);

impl ApprovalStore {
    /// Those that are neither used nor expired.
    #[boxed]
    pub async fn open_for(&self, binding: Digest) -> Result<Vec<Approval>> {
        self.store
            .database
            .lookup(select_open(binding))
            .await?
            .read_all(read)
    }

    /// How many wait in the org, and how many of those are that user's.
    #[boxed]
    pub async fn waiting(&self, org: &OrgId, user: &UserId) -> Result<(usize, usize)> {
        let text = "SELECT COUNT(*), COUNT(CASE WHEN user_name = $2 THEN 1 END) FROM approvals WHERE org = $1 AND state = 'pending' AND expires_at > $3";
        let rows = self
            .store
            .database
            .scan(sql!(text, org, user, time::now_ms()))
            .await?;
        Ok(rows
            .read_first(|row| Ok((row.take()?, row.take()?)))?
            .unwrap_or_default())
    }

    /// Adds it and queues its event, unless the same call waits already or was rejected. That one is then given.
    #[boxed]
    pub async fn add(
        &self,
        org: &OrgId,
        binding: Digest,
        new: &Approval,
        event: NewEvent,
    ) -> Result<Option<Approval>> {
        let mut transaction = self.store.database.begin(Audience::Org(org)).await?;
        let mut open = transaction
            .query(select_open(binding))
            .await?
            .read_all(read)?
            .into_iter();
        if let Some(earlier) = open.find(|earlier| {
            matches!(
                earlier.state,
                ApprovalState::Pending | ApprovalState::Rejected
            )
        }) {
            return Ok(Some(earlier));
        }
        let receivers = webhooks::read(transaction.query(webhooks::select(org)).await?)?;
        let mut statements = webhooks::queue(org, &receivers, &[event]);
        statements.push(sql!(
            "INSERT INTO approvals (id, org, binding, state, user_name, held_call, created_at, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            new.id,
            org,
            binding,
            new.state,
            new.user,
            Json(&new.call),
            new.created_at_ms,
            new.expires_at_ms,
        ));
        transaction.run(statements).await?;
        transaction.commit().await?;
        Ok(None)
    }

    #[boxed]
    pub async fn get(&self, org: &OrgId, id: RecordId) -> Result<Option<Approval>> {
        self.store
            .database
            .lookup(sql!(select!("WHERE org = $1 AND id = $2"), org, id))
            .await?
            .read_first(read)
    }

    /// Some of those before that id, newest first.
    #[boxed]
    pub async fn before(&self, org: &OrgId, id: RecordId) -> Result<Vec<Approval>> {
        let statement = sql!(
            select!("WHERE org = $1 AND id < $2 ORDER BY id DESC LIMIT 500"),
            org,
            id
        );
        self.store.database.scan(statement).await?.read_all(read)
    }

    /// Gives whether it was in the state `from`, and had not expired.
    #[boxed]
    pub async fn advance(
        &self,
        id: RecordId,
        from: ApprovalState,
        to: ApprovalState,
        decision: Option<&ApprovalDecision>,
    ) -> Result<bool> {
        let text = "UPDATE approvals SET state = $3, decision = COALESCE($4, decision) WHERE id = $1 AND state = $2 AND expires_at > $5 RETURNING 1";
        self.store
            .database
            .write_any(sql!(text, id, from, to, decision.map(Json), time::now_ms()))
            .await
    }

    #[boxed]
    pub async fn delete_expired(&self, before_ms: i64) -> Result<()> {
        self.store
            .database
            .write(sql!(
                "DELETE FROM approvals WHERE expires_at < $1",
                before_ms
            ))
            .await
            .map(drop)
    }
}
