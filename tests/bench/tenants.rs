//! One org against the rest. Each scenario makes legal requests of a host with 1,024 MiB, beside a quiet org.

pub mod largest;
mod memory;
mod queues;
mod quiet;
mod special_hosts;
mod storage;

use std::time::{Duration, Instant};

use futures_util::future::{LocalBoxFuture, join_all};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, LocalSet};
use toolbay_harness::greedy::MIB;
use toolbay_harness::{Answer, Api, Toolbay};

use self::quiet::{QuietOrg, Served};

const SETTINGS: [(&str, &str); 2] = [("MAX_MEMORY_MB", "1024"), ("REFRESH_SECONDS", "10")];
const DESCRIPTORS: usize = 8192;
/// Fewer than `hanging_fetches` asks for.
const FEW_DESCRIPTORS: usize = 4096;
const MAX_PEAK_BYTES: usize = 1280 * MIB;
const MAX_RESTING_BYTES: usize = 250 * MIB;
const MAX_SLOWDOWN: f64 = 3.0;
/// How long a scenario keeps its load up.
const LOAD_FOR: Duration = Duration::from_secs(8);

/// It is given the operator, and gives a few words on what its org got.
type Load = fn(Stage) -> LocalBoxFuture<'static, String>;

macro_rules! loads {
    ($($module:ident::$name:ident,)*) => {
        [$((stringify!($name), (|stage| Box::pin($module::$name(stage))) as Load),)*]
    };
}

/// Those that can share a host.
const LOADS: [(&str, Load); 18] = loads![
    memory::small_objects,
    memory::deep_nesting,
    memory::branching_schema,
    memory::slow_readers,
    memory::unfinished_bodies,
    memory::nested_hoarding,
    memory::large_results,
    memory::deep_stacks,
    memory::made_up_projects,
    memory::large_skills,
    storage::logging,
    storage::refusals,
    queues::hanging_upstreams,
    queues::slow_calls,
    queues::hanging_fetches,
    queues::credentials_and_state,
    queues::many_tools,
    queues::many_activations,
];

/// What a load is given.
#[derive(Clone)]
struct Stage {
    name: &'static str,
    operator: Api,
    /// Beside other loads, an org may find the host's budget spent, so it checks less of what it gets.
    is_crowded: bool,
    /// Each load passes this once it has set up its org.
    start: std::sync::Arc<tokio::sync::Barrier>,
    started: tokio::sync::watch::Sender<bool>,
    /// Held while a load sets up.
    setting_up: std::sync::Arc<tokio::sync::Mutex<()>>,
}

impl Stage {
    /// Makes the load's org, lets `set_up` fill it, and returns once every load is ready.
    async fn org(&self, set_up: impl AsyncFnOnce(&Api)) -> Api {
        let turn = self.setting_up.lock().await;
        let admin = self.operator.key_for(self.name, "admin").await;
        set_up(&admin).await;
        drop(turn);
        self.start.wait().await;
        self.started.send_replace(true);
        admin
    }
}

/// Has each caller repeat its request for the length of a load, and counts the statuses.
async fn flood(callers: usize, request: impl AsyncFn(usize) -> u16) -> String {
    let until = Instant::now() + LOAD_FOR;
    let caller = async |number| {
        let mut statuses = Vec::new();
        while Instant::now() < until {
            statuses.push(request(number).await);
        }
        statuses
    };
    tally(join_all((0..callers).map(caller)).await.concat())
}

fn tally(statuses: Vec<u16>) -> String {
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    for status in statuses {
        *counts.entry(status).or_default() += 1;
    }
    let counts: Vec<_> = counts
        .iter()
        .map(|(status, count)| format!("{count} × {status}"))
        .collect();
    counts.join(", ")
}

/// Reads the reply, and keeps none of it. 0 stands for a connection that the host closed.
async fn status_of(request: reqwest::RequestBuilder) -> u16 {
    let Ok(mut response) = request.send().await else {
        return 0;
    };
    while let Ok(Some(_)) = response.chunk().await {}
    response.status().as_u16()
}

async fn call_status(caller: &Api, body: impl Into<reqwest::Body>) -> u16 {
    status_of(caller.request("POST", "call").body(body)).await
}

pub async fn run() {
    let only = std::env::var("SCENARIOS").unwrap_or_default();
    let is_wanted = |name: &str| only.is_empty() || only.split(',').any(|asked| asked == name);
    println!(
        "\n| Scenario | Its org got | peak, MiB | at rest, MiB | the quiet org's p50 / usual | failed | slowest `/healthz`, ms |\n|---|---|--:|--:|--:|--:|--:|"
    );
    let run_all = async {
        let mut rows = Vec::new();
        for load in LOADS.into_iter().filter(|(name, _)| is_wanted(name)) {
            let host = match load.0 {
                "hanging_fetches" => Toolbay::start_with_descriptors(FEW_DESCRIPTORS, &SETTINGS),
                _ => usual_host(),
            };
            rows.push(measure(load.0, host, &[load]).await);
        }
        if is_wanted("all") {
            let loads = [
                &LOADS[..],
                &loads![storage::filling_state, storage::churning_plugins,],
            ]
            .concat();
            rows.push(measure("all", usual_host(), &loads).await);
        }
        rows.extend(special_hosts::run(is_wanted).await);
        join_all(rows).await
    };
    let faults: Vec<_> = LocalSet::new()
        .run_until(run_all)
        .await
        .into_iter()
        .flat_map(Result::unwrap)
        .collect();
    assert!(faults.is_empty(), "{faults:#?}");
}

fn usual_host() -> Toolbay {
    Toolbay::start_with_descriptors(DESCRIPTORS, &SETTINGS)
}

/// A row of the table, which is printed once its host has come to rest. It gives the limits that were passed.
type Row = JoinHandle<Vec<String>>;

async fn measure(name: &'static str, host: Toolbay, loads: &[(&'static str, Load)]) -> Row {
    let quiet = QuietOrg::of(&host).await;
    let (got, served) = quiet.beside(run_aside(&host, loads)).await;
    report(name, host, got, served)
}

/// Runs the loads on a thread of low priority, as their clients would be on other machines. Returns once they
/// are set up, with what their orgs will get.
async fn run_aside(host: &Toolbay, loads: &[(&'static str, Load)]) -> oneshot::Receiver<String> {
    let stage = Stage {
        name: "",
        operator: Api::new(&host.url, &host.key),
        is_crowded: loads.len() > 1,
        start: tokio::sync::Barrier::new(loads.len()).into(),
        started: tokio::sync::watch::Sender::new(false),
        setting_up: Default::default(),
    };
    let mut started = stage.started.subscribe();
    let loads = loads.to_vec();
    let (done, got) = oneshot::channel();
    std::thread::spawn(move || {
        rustix::process::setpriority_process(None, 10).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let all = loads.into_iter().map(|(name, load)| {
            load(Stage {
                name,
                ..stage.clone()
            })
        });
        let mut results = runtime.block_on(join_all(all));
        let got = if results.len() == 1 {
            results.remove(0)
        } else {
            format!("{} loads at once", results.len())
        };
        drop(runtime);
        done.send(got).unwrap();
    });
    started
        .wait_for(|started| *started)
        .await
        .expect("a load failed to set up");
    got
}

/// The next scenario runs while this one's host comes to rest.
fn report(name: &'static str, host: Toolbay, got: String, served: Served) -> Row {
    tokio::task::spawn_local(async move {
        let ended = Instant::now();
        let process = host.process();
        while process.resident_bytes() >= MAX_RESTING_BYTES
            && ended.elapsed() < Duration::from_secs(60)
        {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let peak = process.peak_resident_bytes();
        let resting = process.resident_bytes();
        println!(
            "| {name} | {got} | {} | {} after {} s | {:.1} | {} of {} | {} |",
            peak / MIB,
            resting / MIB,
            ended.elapsed().as_secs(),
            served.slowdown,
            served.failures.len(),
            served.calls,
            served.slowest_probe.as_millis()
        );
        let limits = [
            (peak < MAX_PEAK_BYTES, "the peak".to_owned()),
            (
                resting < MAX_RESTING_BYTES,
                format!(
                    "memory at rest: {}",
                    memory_metrics(&host.get("/metrics").await)
                ),
            ),
            (
                served.slowdown <= MAX_SLOWDOWN,
                "the quiet org's median".to_owned(),
            ),
            (
                served.failures.is_empty(),
                format!("the quiet org's calls: {:?}", served.failures.first()),
            ),
            (
                served.slowest_probe < Duration::from_secs(1),
                "/healthz".to_owned(),
            ),
        ];
        limits
            .into_iter()
            .filter(|(holds, _)| !holds)
            .map(|(_, what)| format!("{name}: {what}"))
            .collect()
    })
}

fn memory_metrics(metrics: &Answer) -> String {
    let is_held = |line: &&str| {
        line.contains("_bytes")
            && !line.starts_with('#')
            && !line.contains("max_bytes")
            && !line.ends_with(" 0")
    };
    metrics
        .text
        .lines()
        .filter(is_held)
        .collect::<Vec<_>>()
        .join("; ")
}
