//! An org that calls now and then, and a load balancer's probe.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use toolbay_harness::{Api, Toolbay, guests};

use crate::table::{median, milliseconds};
use crate::{plugins, upstream};

const CALLS: [(&str, &str); 2] = [
    ("rust_greet", plugins::ARGUMENTS),
    ("up_echo", upstream::ARGUMENTS),
];

pub struct QuietOrg {
    pub admin: Api,
    /// Of each of its two tools.
    usual_ms: [f64; 2],
}

pub struct Served {
    /// Of whichever tool's median was slowed most.
    pub slowdown: f64,
    pub calls: usize,
    pub failures: Vec<String>,
    pub slowest_probe: Duration,
}

#[derive(Default)]
struct Samples {
    milliseconds: [Vec<f64>; 2],
    failures: Vec<String>,
}

impl Samples {
    fn medians(&self) -> [f64; 2] {
        self.milliseconds
            .each_ref()
            .map(|samples| median(samples.iter().copied()))
    }
}

impl QuietOrg {
    /// It has a plugin and an MCP server. The probe is mounted too, for the other orgs.
    pub async fn of(host: &Toolbay) -> Self {
        host.mount_probe().await;
        let admin = host.key_for("quiet", "admin").await;
        admin
            .send(
                "PUT",
                "plugins/authored/rust",
                guests::component("example-plugin"),
            )
            .await
            .expect(201);
        admin.add_server("up", &upstream::start(1)).await;
        admin.activate_all().await;
        // This waits for the built-in providers, which would otherwise be compiled during the first calls.
        admin.get("sources").await.expect(200);

        let mut quiet = Self {
            admin,
            usual_ms: [0.0; 2],
        };
        let mut samples = Samples::default();
        for _ in 0..100 {
            quiet.call_each(&mut samples).await;
        }
        quiet.usual_ms = samples.medians();
        quiet
    }

    /// Calls from when `load` has started until it ends.
    pub async fn beside(
        &self,
        load: impl Future<Output = oneshot::Receiver<String>>,
    ) -> (String, Served) {
        let got = load.await;
        self.during(async { got.await.expect("a load failed") })
            .await
    }

    pub async fn during<T>(&self, load: impl Future<Output = T>) -> (T, Served) {
        let ended = CancellationToken::new();
        let load = async {
            let got = load.await;
            ended.cancel();
            got
        };
        let calls = async {
            let mut samples = Samples::default();
            while !ended.is_cancelled() || samples.milliseconds[0].is_empty() {
                self.call_each(&mut samples).await;
            }
            samples
        };
        let (got, samples, slowest_probe) = tokio::join!(load, calls, self.probe_until(&ended));
        let ratios = samples
            .medians()
            .into_iter()
            .zip(self.usual_ms)
            .map(|(beside, usual)| beside / usual);
        let served = Served {
            slowdown: ratios.fold(0.0, f64::max),
            calls: samples.milliseconds.iter().map(Vec::len).sum(),
            failures: samples.failures,
            slowest_probe,
        };
        (got, served)
    }

    async fn call_each(&self, samples: &mut Samples) {
        for ((name, arguments), times) in CALLS.iter().zip(&mut samples.milliseconds) {
            let arguments: serde_json::Value = serde_json::from_str(arguments).unwrap();
            let started = Instant::now();
            let answer = self
                .admin
                .post("call", json!({ "name": name, "arguments": arguments }))
                .await;
            times.push(milliseconds(started.elapsed()));
            if answer.status != 200 {
                samples.failures.push(answer.text);
            }
            sleep(Duration::from_millis(7)).await;
        }
    }

    /// Each probe has a new connection.
    async fn probe_until(&self, ended: &CancellationToken) -> Duration {
        let mut slowest = Duration::ZERO;
        while !ended.is_cancelled() {
            let balancer = Api::new(&self.admin.url, "");
            let started = Instant::now();
            balancer.get("/healthz").await.expect(200);
            slowest = slowest.max(started.elapsed());
            sleep(Duration::from_millis(100)).await;
        }
        slowest
    }
}
