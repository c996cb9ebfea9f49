//! The rows that the registry's second migration converts.
//!
//! It spells out each digest itself, as those of the running code may change in a later format.

use futures_util::future::BoxFuture;
use serde_json::Value;
use toolbay_model::Digest;

use crate::Result;
use crate::database::{Statement, Transaction, sql};
use crate::value::{Json, Row, Rows};

struct Install {
    id: String,
    source: String,
    settings: Value,
}

pub fn convert(transaction: &mut dyn Transaction) -> BoxFuture<'_, Result<()>> {
    Box::pin(async {
        let installs = sql!(
            "SELECT i.id, i.source, v.settings FROM installs i
             JOIN install_versions v ON v.install = i.id AND v.version = i.version"
        );
        let installs = transaction.query(installs).await?.read_all(|row| {
            Ok(Install {
                id: row.take()?,
                source: row.take()?,
                settings: row.take_json()?,
            })
        })?;
        mark_lent_listings(transaction).await?;
        for install in installs {
            cover_bindings(transaction, &install.id).await?;
            complete_pins(transaction, &install.id).await?;
            // An MCP server's sessions stay with the secrets that opened them.
            if install.source != "mcp" {
                move_state(transaction, &install).await?;
            }
        }
        Ok(())
    })
}

/// Format 1 lists with a lent credential wherever there is one, and does not say so.
async fn mark_lent_listings(transaction: &mut dyn Transaction) -> Result<()> {
    let lent = sql!(
        "SELECT id, needs FROM installs WHERE id IN (SELECT install FROM credentials WHERE lent <> 0)"
    );
    let statements = transaction.query(lent).await?.read_all(|row| {
        let id: String = row.take()?;
        let mut needs: Value = row.take_json()?;
        needs["lentCredential"] = true.into();
        Ok(sql!(
            "UPDATE installs SET needs = $2 WHERE id = $1",
            id,
            Json(&needs)
        ))
    })?;
    transaction.run(statements).await.map(drop)
}

/// Makes each fingerprint cover its tool's binding.
async fn cover_bindings(transaction: &mut dyn Transaction, install: &str) -> Result<()> {
    let tools = sql!(
        "SELECT name, original, members, COALESCE(input_schema, ''), binding FROM tools WHERE install = $1",
        install,
    );
    let mut statements = Vec::new();
    for mut tool in transaction.query(tools).await? {
        let name: String = tool.take()?;
        let fingerprint = Digest::of_parts(&[
            install.to_owned(),
            tool.take()?,
            tool.take()?,
            tool.take()?,
            tool.take()?,
        ]);
        statements.push(sql!(
            "UPDATE tools SET fingerprint = $3 WHERE install = $1 AND name = $2",
            install,
            name,
            fingerprint
        ));
    }
    transaction.run(statements).await.map(drop)
}

/// Converts each pin of format 1 whose tool the install now lists as it was approved.
///
/// A tool that had changed or gone at the migration may come back, so this also follows each new listing.
pub async fn complete_pins(transaction: &mut dyn Transaction, install: &str) -> Result<()> {
    let candidates = sql!(
        "SELECT a.org, a.project, a.name, a.pin, v.settings, t.fingerprint, t.original, t.members, COALESCE(t.input_schema, '')
         FROM activations a
         JOIN tools t ON t.install = $1 AND t.name = a.name AND t.audience IN (a.org, '')
         JOIN installs i ON i.id = $1 JOIN install_versions v ON v.install = $1 AND v.version = i.version
         WHERE a.pin_lacks_binding = 1",
        install,
    );
    let mut statements = Vec::new();
    for mut row in transaction.query(candidates).await? {
        let org: String = row.take()?;
        let project: String = row.take()?;
        let name: String = row.take()?;
        let stored_pin: Digest = row.take()?;
        let settings: Value = row.take_json()?;
        let with_binding: Digest = row.take()?;
        let without_binding =
            Digest::of_parts(&[install.to_owned(), row.take()?, row.take()?, row.take()?]);

        let content = settings["content"].as_str().unwrap_or_default();
        let pin =
            |fingerprint: Digest| Digest::of_parts(&[fingerprint.as_ref(), content.as_bytes()]);
        if stored_pin == pin(without_binding) {
            statements.push(sql!(
                "UPDATE activations SET pin = $4, pin_lacks_binding = 0 WHERE org = $1 AND project = $2 AND name = $3",
                org,
                project,
                name,
                pin(with_binding),
            ));
        }
    }
    transaction.run(statements).await.map(drop)
}

/// Format 1 names a space of state by the secrets that a call has. Format 2 names it by the user, or leaves it unnamed.
async fn move_state(transaction: &mut dyn Transaction, install: &Install) -> Result<()> {
    let secrets = sql!(
        "SELECT reference FROM secrets WHERE install = $1 AND name <> 'toolbay:oauth-client' ORDER BY name",
        install.id,
    );
    let references: Vec<String> = transaction.query(secrets).await?.read_all(Row::take)?;
    let old_space = |credential: Option<String>| {
        let withholds_secrets =
            credential.is_some() && install.settings["requireUserCredential"] == true;
        let mut parts = if withholds_secrets {
            Vec::new()
        } else {
            references.clone()
        };
        parts.extend(credential);
        if parts.is_empty() {
            String::new()
        } else {
            Digest::of_parts(&parts).to_string()
        }
    };

    let org_holder = match install.settings["oauth"]["grant"].as_str() {
        Some("client_credentials") => "machine",
        _ => "org",
    };
    let mut org_credential = None;
    let mut statements = Vec::new();
    let credentials = sql!(
        "SELECT holder, id FROM credentials WHERE install = $1",
        install.id
    );
    for mut credential in transaction.query(credentials).await? {
        let holder: String = credential.take()?;
        let id = Some(credential.take()?);
        if holder == org_holder {
            org_credential = id;
        } else if Digest::parse(&holder).is_some() {
            statements.push(rename_space(install, &old_space(id), &holder));
        }
    }
    let org_space = old_space(org_credential);
    if !org_space.is_empty() {
        // What was written before the install had a secret is out of reach, and must not come back.
        statements.push(rename_space(install, "", "superseded"));
        statements.push(rename_space(install, &org_space, ""));
    }
    transaction.run(statements).await.map(drop)
}

fn rename_space(install: &Install, from: &str, to: &str) -> Statement {
    sql!(
        "UPDATE guest_state SET credential = $3 WHERE install = $1 AND credential = $2",
        install.id,
        from,
        to
    )
}
