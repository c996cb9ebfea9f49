//! Reports on a ledger of a year's calls: 200 tools, 50 users and 5 projects, all in use every day.

use toolbay_harness::{Toolbay, clock};

use crate::table;

/// Calls would take a quarter of an hour, and could not be spread over a year.
pub fn fill(host: &Toolbay, records: i64) {
    let year_ms = 365 * 86_400_000;
    let first_ms = clock::now_ms() - 366 * 86_400_000;
    let first_id = clock::first_record_id_at(first_ms);
    let step_ms = year_ms / records;
    let id_step = clock::first_record_id_at(first_ms + step_ms) - first_id;
    let ledger = rusqlite::Connection::open(host.data_folder().join("tools-ledger.db")).unwrap();
    let mut script = format!("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;
         WITH RECURSIVE counter (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n + 1 < {records})
         INSERT INTO records (id, time, org, project, actor, auth, action, resource, request_id, outcome, status, duration_ms, kind, cents, in_flight)
         SELECT {first_id} + n * {id_step}, {first_ms} + n * {step_ms}, 'default', 'project-' || (n / 200 % 5), 'user-' || (n % 50),
           'key:k', 'tools.call', 'tool-' || (n % 200), n, 'ok', 200, 1, 'call', 1, 0 FROM counter;");
    for (dimension, name) in [("project", "''"), ("tool", "resource"), ("user", "actor")] {
        script += &format!("INSERT INTO usage (org, dimension, day, project, name, calls, cents)
             SELECT org, '{dimension}', date(time / 1000, 'unixepoch'), project, {name}, COUNT(*), SUM(cents) FROM records GROUP BY 3, 4, 5;");
    }
    ledger.execute_batch(&script).unwrap();
}

pub async fn run() {
    let reports = [
        "usage",
        "usage?groupBy=day",
        "usage?groupBy=user",
        "usage?groupBy=tool",
        "audit",
        "audit?changes=true",
        "audit?requestId=123456",
        "audit/123456",
    ];
    println!(
        "\n| Records | {}, ms |\n|--:|{}",
        reports.join(", ms | "),
        "--:|".repeat(reports.len())
    );
    for records in [1_000_000, 10_000_000] {
        let mut host = Toolbay::start();
        host.kill();
        fill(&host, records);
        host.restart().unwrap();
        print!("| {records} |");
        for report in reports {
            let ask = async || {
                let body = host.get(report).await.expect(200);
                assert!(
                    body["calls"] == records
                        || body["records"].is_array()
                        || body["nested"].is_array()
                );
                assert!(!report.contains("123456") || body.to_string().contains("123456"));
            };
            print!(" {:.1} |", table::time(11, ask).await);
        }
        println!();
    }
}
