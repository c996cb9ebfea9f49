//! Several hosts on one real PostgreSQL.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolbay_harness::authority::Authority;
use toolbay_harness::desk::{seat, takes_forms};
use toolbay_harness::facilitator::{Facilitator, sign};
use toolbay_harness::mcp::{Events, McpClient};
use toolbay_harness::postgres::{Database, Server};
use toolbay_harness::upstream::{Era, Upstream, tool};
use toolbay_harness::{Answer, Api, Toolbay, column, eventually, succeed};

const MASTER_KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

/// They start at once, on a database that has no tables yet.
fn three_replicas(database: &Database, facilitator: &Facilitator) -> [Toolbay; 3] {
    let settings = [
        ("DATABASE_URL", database.url.as_str()),
        ("MASTER_KEY", MASTER_KEY),
        ("ADMIN_KEY", "shared"),
    ];
    std::thread::scope(|threads| {
        [(); 3]
            .map(|()| threads.spawn(|| facilitator.host(&settings)))
            .map(|start| start.join().unwrap())
    })
}

#[tokio::test]
async fn a_change_holds_on_the_next_call_at_another_replica() {
    let server = Server::start(&[]);
    let facilitator = Facilitator::start();
    let upstream = Upstream::start(Era::Legacy, &[tool("work"), tool("paid")]);
    let database = server.new_database();
    let hosts = three_replicas(&database, &facilitator);
    let [first, second, _] = &hosts;
    first.add_server("up", &upstream.url).await;
    let mut notices = Events::of(
        McpClient::connect(second, Era::Legacy, "")
            .await
            .listen_request(),
    )
    .await;
    for _ in 0..5 {
        let made = first
            .post("keys", json!({ "user": "u", "role": "member" }))
            .await
            .expect(201);
        let member = second.with_key(made["key"].as_str().unwrap());
        first
            .put("activation", json!({ "deactivate": ["up_work"] }))
            .await
            .expect(200);
        member
            .call("up_work", json!({}))
            .await
            .refused(403, "not_activated");
        first.activate(&["up_work", "up_paid"]).await;
        member.call("up_work", json!({})).await.result();
        first
            .delete(&format!("keys/{}", made["id"].as_str().unwrap()))
            .await
            .expect(204);
        member
            .call("up_work", json!({}))
            .await
            .refused(401, "unauthenticated");
    }
    assert_eq!(
        notices.next().await.unwrap()["method"],
        "notifications/tools/list_changed"
    );
    assert_eq!(upstream.runs(), 5);
    // The listing's, and each key's.
    assert_eq!(upstream.handshakes(), 6);
}

#[tokio::test]
async fn what_may_happen_only_so_often_is_counted_across_all_replicas() {
    let server = Server::start(&[]);
    let facilitator = Facilitator::start();
    let upstream = Upstream::start(Era::Legacy, &[tool("work"), tool("paid")]);
    let database = server.new_database();
    let hosts = three_replicas(&database, &facilitator);
    let [first, second, _] = &hosts;
    first.add_server("up", &upstream.url).await;
    first.activate(&["up_work", "up_paid"]).await;
    for _ in 0..5 {
        second.call("up_work", json!({})).await.result();
    }
    first.set_price("up_paid", "1", "upfront").await.expect(200);
    let payment = sign(&second.challenge("up_paid").await, 1);
    let everywhere = || hosts.iter().cycle();
    join_all(
        everywhere()
            .take(12)
            .map(|host| host.pay("up_paid", &payment)),
    )
    .await;
    assert_eq!(upstream.runs(), 6);
    assert_eq!(facilitator.requests_to("/settle"), 1);
    let keyed = |host: &Toolbay| {
        Answer::to(
            host.request("POST", "call")
                .header("idempotency-key", "k")
                .json(&json!({ "name": "up_work" })),
        )
    };
    join_all(everywhere().take(12).map(keyed)).await;
    assert_eq!(upstream.runs(), 7);
    first
        .put(
            "policy",
            json!({ "budgets": [{ "calls": 100, "period": "total" }] }),
        )
        .await
        .expect(200);
    join_all(
        everywhere()
            .take(192)
            .map(|host| host.call("up_work", json!({}))),
    )
    .await;
    assert_eq!(upstream.runs(), 100);
    // The listing's, and the caller's.
    assert_eq!(upstream.handshakes(), 2);

    let authority = Authority::start();
    let guarded = authority.guarded_server(Era::Modern);
    let key = first.key_for("acme", "admin").await.key;
    first.with_key(&key).add_server("own", &guarded.url).await;
    first
        .with_key(&key)
        .sign_in("mcp/own", "account", json!({ "lend": true }))
        .await;
    first.with_key(&key).activate_all().await;
    authority.books().access_tokens.clear();
    assert_eq!(
        join_all(
            everywhere()
                .take(21)
                .map(async |host| host.with_key(&key).text_from("own_whoami").await)
        )
        .await,
        ["account"; 21]
    );
    assert_eq!(authority.grants("refresh_token").len(), 1);
}

/// Each caller pays for one call after another, and takes it to the next replica until it has an answer.
struct Load {
    targets: RefCell<Vec<Api>>,
    challenge: Value,
    answered: RefCell<HashSet<String>>,
    is_over: Cell<bool>,
}

impl Load {
    async fn call_until_over(&self, caller: u32) {
        for nonce in (caller << 20..).take_while(|_| !self.is_over.get()) {
            for replica in (0..3).cycle().skip(nonce as usize % 3).take(3) {
                let id = format!("{nonce}-{replica}");
                let request = self.targets.borrow()[replica]
                    .paid_request("up_work", &sign(&self.challenge, nonce));
                match request
                    .header("x-request-id", &id)
                    .json(&json!({ "name": "up_work", "arguments": { "nonce": nonce } }))
                    .send()
                    .await
                {
                    Ok(response) if response.status() == 200 => {
                        self.answered.borrow_mut().insert(id);
                        break;
                    }
                    Ok(response) => {
                        assert!(
                            matches!(response.status().as_u16(), 402 | 409 | 503),
                            "{:?}",
                            response.text().await
                        )
                    }
                    Err(_) => {}
                }
            }
        }
    }

    async fn gets_further(&self) {
        let before = self.answered.borrow().len();
        eventually("calls are answered", async || {
            self.answered.borrow().len() > before + 60
        })
        .await;
    }
}

#[tokio::test]
async fn each_paid_call_counts_exactly_once_when_any_replica_or_the_database_is_killed() {
    let mut server = Server::start(&[]);
    let facilitator = Facilitator::start();
    let upstream = Upstream::start(Era::Modern, &[tool("work"), tool("slow")]);
    let database = server.new_database();
    let mut hosts = three_replicas(&database, &facilitator);
    hosts[0].add_server("up", &upstream.url).await;
    hosts[0].activate_all().await;
    hosts[0]
        .set_price("up_work", "1", "upfront")
        .await
        .expect(200);
    let targets = RefCell::new(hosts.iter().map(|host| Api::clone(host)).collect());
    let load = Load {
        targets,
        challenge: hosts[0].challenge("up_work").await,
        answered: RefCell::default(),
        is_over: Cell::new(false),
    };

    let havoc = async {
        for (number, host) in hosts.iter_mut().enumerate() {
            load.gets_further().await;
            host.restart().unwrap();
            load.targets.borrow_mut()[number] = Api::clone(host);
        }
        load.gets_further().await;
        server.stop();
        for host in &hosts {
            host.call("up_slow", json!({}))
                .await
                .refused(503, "store_unavailable");
            host.get("/readyz").await.refused(503, "store_unavailable");
            host.get("/healthz").await.expect(200);
        }
        server.resume();
        load.gets_further().await;
        load.is_over.set(true);
    };
    tokio::join!(
        join_all((1..=12).map(|caller| load.call_until_over(caller))),
        havoc
    );

    // A call at a living replica outlasts the closing of the dead ones' records.
    upstream.never_answer();
    let runs = upstream.received("tools/call");
    tokio::spawn(
        hosts[0]
            .request("POST", "call")
            .json(&json!({ "name": "up_slow" }))
            .send(),
    );
    eventually("only the living have calls in flight", async || {
        database.run("SELECT (SELECT COUNT(*) FROM replicas), string_agg(resource, ',') FROM records WHERE in_flight = 1") == "3|up_slow"
    })
    .await;

    let records = hosts[1].records().await;
    let outcomes: HashMap<_, _> = column(&records, "requestId")
        .into_iter()
        .zip(column(&records, "outcome"))
        .collect();
    assert!(load.answered.borrow().iter().all(|id| outcomes[id] == "ok"));
    assert!(outcomes.values().any(|outcome| outcome == "unknown"));
    let nonces: HashSet<_> = runs
        .iter()
        .map(|run| run.json()["params"]["arguments"]["nonce"].to_string())
        .collect();
    assert_eq!(nonces.len(), runs.len());
    assert!(runs.len() <= facilitator.settlements());
    assert_eq!(
        facilitator.requests_to("/settle"),
        facilitator.settlements()
    );
    assert_eq!(
        database.run(
            "SELECT COUNT(*) FROM payments WHERE state IN ('reserved', 'settling', 'running')"
        ),
        "0"
    );
    let metered = records
        .as_array()
        .unwrap()
        .iter()
        .filter(|record| record["metered"] == true)
        .count();
    assert_eq!(hosts[2].get("usage").await.expect(200)["calls"], metered);
}

#[tokio::test]
async fn a_data_folder_is_copied_into_a_database_whose_certificate_is_checked() {
    let mut server = Server::start(&[]);
    let openssl =
        |arguments: &str| succeed(server.command("openssl".into()).args(arguments.split(' ')));
    let new_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    openssl(&format!(
        "{new_key} -subj /CN=root -keyout root.key -out root.crt"
    ));
    let extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    openssl(&format!(
        "{new_key} -subj /CN=db -CA root.crt -CAkey root.key {extensions} -keyout data/server.key -out data/server.crt"
    ));
    let database = server.new_database();
    database.run("ALTER SYSTEM SET ssl = on");
    server.stop();
    server.resume();

    let mut old = Toolbay::start_with(&[("DATABASE_URL", ""), ("MASTER_KEY", MASTER_KEY)]);
    old.mount_probe().await;
    old.install_probe("p", json!({ "secrets": { "token": "kept-secret" } }))
        .await;
    old.call("p_echo", json!({})).await.result();
    let url = format!("{}?sslmode=verify-full", database.url);
    let trusting = format!("{url}&sslrootcert={}", server.path("root.crt").display());
    old.kill();
    let mut new = Toolbay::restored_from(
        &old.data_folder(),
        &[("DATABASE_URL", &trusting), ("MASTER_KEY", MASTER_KEY)],
    );
    old.restart().unwrap();
    assert_eq!(new.tools().await, old.tools().await);
    assert_eq!(new.records().await, old.records().await);
    new.call("p_echo", json!({})).await.result();
    assert_eq!(
        database.run("SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'toolbay'"),
        "t"
    );
    new.set("DATABASE_URL", &url);
    assert!(new.restart().unwrap_err().contains("certificate"));
}

#[tokio::test]
async fn a_cancellation_reaches_the_replica_that_has_the_call() {
    let server = Server::start(&[]);
    let facilitator = Facilitator::start();
    let database = server.new_database();
    let [first, second, _] = &three_replicas(&database, &facilitator);
    let upstream = Upstream::start(Era::Modern, &[tool("work")]);
    first.add_server("up", &upstream.url).await;
    first.activate(&["up_work"]).await;
    let gate = upstream.hold_calls();
    let send = |host: &Toolbay, message: Value| {
        let request = host
            .request("POST", "/v1/mcp")
            .header("mcp-protocol-version", "2025-11-25");
        Answer::to(request.json(&message))
    };

    let params = json!({ "name": "up_work" });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let _call = tokio::spawn(send(first, call));
    gate.until_reached_by(1).await;
    let params = json!({ "requestId": 1 });
    let notice = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params });
    send(second, notice).await.expect(202);

    eventually("the call is recorded as cancelled", async || {
        column(&first.records().await, "code") == ["cancelled"]
    })
    .await;
}

#[tokio::test]
async fn a_replica_stops_when_a_newer_toolbay_migrates_the_store() {
    let server = Server::start(&[]);
    let facilitator = Facilitator::start();
    let database = server.new_database();
    let mut hosts = three_replicas(&database, &facilitator);

    database.run("UPDATE formats SET version = version + 1 WHERE store = 'ledger'");

    for host in &mut hosts {
        assert!(!host.exit_status().await.success());
        assert!(host.log().contains("newer toolbay"), "{}", host.log());
    }
}

#[tokio::test]
async fn a_question_of_one_replica_is_answered_at_another() {
    let server = Server::start(&[]);
    let database = server.new_database();
    let [first, second, third] = three_replicas(&database, &Facilitator::start());
    first.build_desk("desk").await;

    let legacy = McpClient::connect_with(&first, Era::Legacy, "", takes_forms()).await;
    let mut stream = Events::of(legacy.request("tools/call", json!({ "name": "desk_book" }))).await;
    let question = stream.next().await.unwrap();
    assert_eq!(
        legacy
            .through(&second)
            .reply(&question["id"], seat("1A"))
            .await
            .status,
        202
    );
    assert_eq!(
        stream.next().await.unwrap()["result"]["structuredContent"],
        json!({ "runs": 1, "answer": seat("1A") })
    );

    let modern = McpClient::connect_with(&first, Era::Modern, "", takes_forms()).await;
    let round = modern.call("desk_book", json!({})).await;
    let repeat = json!({ "name": "desk_book", "requestState": round["requestState"], "inputResponses": { "q1": seat("2B") } });
    let answered = modern.through(&third).ask("tools/call", repeat).await;
    assert_eq!(
        answered["result"]["structuredContent"],
        json!({ "runs": 2, "answer": seat("2B") })
    );
}

#[tokio::test]
async fn a_task_is_polled_across_the_death_of_its_replica() {
    let server = Server::start(&[]);
    let database = server.new_database();
    let [mut first, second, third] = three_replicas(&database, &Facilitator::start());
    first.build_desk("desk").await;
    let finished = first.start_task("desk_wait", json!({ "ms": 0 })).await;
    second.task_once(&finished, "completed").await;
    let cancelled = first.start_task("desk_book", json!({})).await;
    second.task_once(&cancelled, "input_required").await;
    third
        .post(&format!("tasks/{cancelled}/cancel"), json!({}))
        .await
        .expect(200);
    eventually("it to stop", async || {
        second.get(&format!("tasks/{cancelled}")).await.json()["error"]["code"] == "cancelled"
    })
    .await;

    let cut_short = first.start_task("desk_wait", json!({ "ms": 25_000 })).await;
    eventually("it to begin", async || second.desk_runs("wait").await == 2).await;
    second.task_once(&cut_short, "working").await;
    first.kill();
    assert_eq!(
        second.task_once(&cut_short, "unknown").await["error"]["code"],
        "outcome_unknown"
    );
    first.restart().unwrap();
    assert_eq!(
        first.task_once(&finished, "completed").await["result"],
        json!({ "runs": 1 })
    );
    first.task_once(&cut_short, "unknown").await;
    assert_eq!(
        (
            third.desk_runs("wait").await,
            third.desk_runs("waited").await
        ),
        (json!(2), json!(1))
    );
}
