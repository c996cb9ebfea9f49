//! The rows that the registry's third migration converts.

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::Result;
use crate::database::{Transaction, sql};
use crate::value::Json;

/// Each client that an admin gave was registered with the one redirect address that there was.
///
/// A client that the host registered needs no mark, as its row's id is a digest of that address.
pub fn convert(transaction: &mut dyn Transaction) -> BoxFuture<'_, Result<()>> {
    Box::pin(async {
        let versions = sql!(
            "SELECT install, version, settings FROM install_versions WHERE settings LIKE '%clientId%'"
        );
        let mut statements = Vec::new();
        for mut row in transaction.query(versions).await? {
            let install: String = row.take()?;
            let version: i64 = row.take()?;
            let mut settings: Value = row.take_json()?;
            let oauth = &settings["oauth"];
            if oauth["clientId"].is_string() && oauth["grant"] != "client_credentials" {
                settings["oauth"]["sharedRedirect"] = true.into();
                statements.push(sql!(
                    "UPDATE install_versions SET settings = $3 WHERE install = $1 AND version = $2",
                    install,
                    version,
                    Json(&settings)
                ));
            }
        }
        transaction.run(statements).await.map(drop)
    })
}
