//! Runs the release on each kind of store, and packs what it leaves.

use std::fs;
use std::path::Path;
use std::process::Command;

use toolbay_harness::postgres::{Database, Server};
use toolbay_harness::registry::Registry;
use toolbay_harness::release::services::Services;
use toolbay_harness::release::{
    ADMIN_KEY, CENTURY_SECONDS, Deployment, MASTER_KEY, Manifest, archive,
};
use toolbay_harness::{Toolbay, guests, succeed};

use crate::{catalog, fill, views};

/// A stored time after which the host deletes a row, or acts on it.
struct Deadline {
    store: &'static str,
    table: &'static str,
    column: &'static str,
}

/// No setting puts these far enough away.
const DEADLINES: [Deadline; 3] = [
    Deadline {
        store: "ledger",
        table: "repeats",
        column: "expires_at",
    },
    Deadline {
        store: "ledger",
        table: "guest_logs",
        column: "time",
    },
    Deadline {
        store: "registry",
        table: "installs",
        column: "refresh_at",
    },
];

/// A host that has stopped in good order has no row here.
const REPLICAS: &str = "replicas";
/// Only hosts that share a store take leases.
const LEASES: &str = "leases";

async fn start(database: Option<Database>, registry: &Registry) -> Deployment {
    let services = Services::start().await;
    let database_url = database.as_ref().map_or("", |database| &database.url);
    let mut settings = services.settings();
    settings.extend([
        ("DATABASE_URL", database_url),
        ("REFRESH_SECONDS", "86400"),
        ("REGISTRY", &registry.url),
        ("X402_TIMEOUT_MS", "5000"),
    ]);
    let write_keys = |data: &Path| {
        fs::create_dir(data).unwrap();
        fs::write(data.join("admin.key"), format!("{ADMIN_KEY}\n")).unwrap();
        fs::write(data.join("master.key"), format!("{MASTER_KEY}\n")).unwrap();
    };
    Deployment {
        host: Toolbay::start_prepared(write_keys, &settings),
        database,
        services,
        manifest: Manifest::default(),
    }
}

fn postpone_deadlines(deployment: &Deployment) {
    let century_ms = CENTURY_SECONDS * 1000;
    for Deadline {
        store,
        table,
        column,
    } in DEADLINES
    {
        let sql = format!("UPDATE {table} SET {column} = {column} + {century_ms}");
        match &deployment.database {
            Some(database) => database.run(&sql),
            None => deployment.host.run_sql(store, &sql),
        };
    }
}

async fn stop(host: &mut Toolbay) {
    host.send_sigterm();
    assert!(host.exit_status().await.success());
}

pub async fn freeze_sqlite(release: &Path) {
    let registry = Registry::start(Vec::new());
    let mut deployment = start(None, &registry).await;
    registry.edit(|rows| *rows = catalog::rows(&deployment.services));
    fill(&mut deployment).await;
    postpone_deadlines(&deployment);
    views::record(&mut deployment).await;

    let files = archive::scratch_folder();
    let org_file = succeed(&mut deployment.user("admin").cli(&["export"]));
    fs::write(files.path().join("org.yaml"), org_file).unwrap();
    fs::write(files.path().join("component.wasm"), guests::probe()).unwrap();
    archive::pack(files.path(), release, "files");

    let backup = archive::scratch_folder();
    succeed(
        deployment
            .host
            .command("backup")
            .arg(backup.path().join("backup")),
    );
    deployment.manifest.write(backup.path());
    archive::pack(backup.path(), release, "backup");

    stop(&mut deployment.host).await;
    let sqlite = archive::scratch_folder();
    let data = deployment.host.data_folder();
    succeed(Command::new("cp").arg("-a").arg(&data).arg(sqlite.path()));
    deployment.manifest.write(sqlite.path());
    archive::pack(sqlite.path(), release, "sqlite");
    assert_eq!(empty_sqlite_tables(&data), [LEASES, REPLICAS]);
}

pub async fn freeze_postgres(release: &Path) {
    let server = Server::start(&["fsync=off"]);
    let registry = Registry::start(Vec::new());
    let mut deployment = start(Some(server.new_database()), &registry).await;
    registry.edit(|rows| *rows = catalog::rows(&deployment.services));
    fill(&mut deployment).await;
    postpone_deadlines(&deployment);
    views::record(&mut deployment).await;
    stop(&mut deployment.host).await;

    let database = deployment.database.as_ref().unwrap();
    // These copies are for replicas of another version, and are larger than all the rest together.
    database.run(
        "DELETE FROM blobs WHERE digest IN (SELECT component FROM sources WHERE built_in = 1)",
    );
    assert_eq!(empty_postgres_tables(database), [REPLICAS]);

    let postgres = archive::scratch_folder();
    let dump = portable(&database.whole_dump());
    fs::write(postgres.path().join("dump.sql"), dump).unwrap();
    deployment.manifest.write(postgres.path());
    archive::pack(postgres.path(), release, "postgres");
}

/// Leaves out the lines of a dump that PostgreSQL 15.0 does not know.
fn portable(dump: &str) -> String {
    let newer = ["\\restrict ", "\\unrestrict ", "SET transaction_timeout "];
    dump.split_inclusive('\n')
        .filter(|line| !newer.iter().any(|start| line.starts_with(start)))
        .collect()
}

fn empty_sqlite_tables(data: &Path) -> Vec<String> {
    let mut empty = Vec::new();
    for store in ["registry", "catalog", "ledger"] {
        let file = rusqlite::Connection::open(data.join(format!("tools-{store}.db"))).unwrap();
        let mut tables = file
            .prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")
            .unwrap();
        for table in tables.query_map([], |row| row.get(0)).unwrap() {
            let table: String = table.unwrap();
            let mut rows = file.prepare(&format!("SELECT 1 FROM {table}")).unwrap();
            if !rows.exists([]).unwrap() {
                empty.push(table);
            }
        }
    }
    empty.sort();
    empty
}

fn empty_postgres_tables(database: &Database) -> Vec<String> {
    database
        .run("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
        .lines()
        .filter(|table| database.run(&format!("SELECT COUNT(*) FROM {table}")) == "0")
        .map(str::to_owned)
        .collect()
}
