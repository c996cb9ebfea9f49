//! The one host and the mocks that all cases use.

use serde_json::json;
use toolbay_harness::facilitator::{ASSET, NETWORK};
use toolbay_harness::mock::Mock;
use toolbay_harness::{Api, Toolbay};

use super::history::Version;
use super::scene::{Scene, Scenes};
use super::steps::{ORIGINS, SLOTS, Source, Tool};
use super::{facilitator, upstream};

/// No wait in the host may end by itself, as the proofs take a held call to keep its slot.
const NEVER_MS: &str = "600000";

pub struct Deployment {
    pub host: Toolbay,
    pub scenes: Scenes,
    upstreams: Vec<Mock>,
    _facilitator: Mock,
}

impl Deployment {
    pub async fn start() -> Self {
        let scenes = Scenes::default();
        let upstreams: Vec<_> = (0..ORIGINS)
            .map(|origin| upstream::start(&scenes, origin))
            .collect();
        let facilitator = facilitator::start(&scenes);
        let host = Toolbay::start_with(&[
            ("MAX_CALLS_PER_ORG", &SLOTS.to_string()),
            ("LOG", "warn"),
            ("QUEUE_WAIT_MS", NEVER_MS),
            ("CALL_TIMEOUT_MS", NEVER_MS),
            ("X402_TIMEOUT_MS", NEVER_MS),
            ("X402_FACILITATOR", &facilitator.url),
            ("X402_NETWORK", NETWORK),
            ("X402_ASSET", ASSET),
        ]);
        share_the_plugin(&host, &upstreams[0].url).await;
        Self {
            host,
            scenes,
            upstreams,
            _facilitator: facilitator,
        }
    }

    pub fn server_url(&self, scene: &Scene, version: Version) -> String {
        let origin = &self.upstreams[version.origin].url;
        format!("{origin}/{}/server/{}", scene.number, version.number)
    }

    pub fn shop_url(&self, scene: &Scene) -> String {
        format!("{}/{}/shop", self.upstreams[0].url, scene.number)
    }
}

/// It is shared so that it is built only once.
async fn share_the_plugin(host: &Api, origin: &str) {
    let build = json!({ "name": "shop", "source": include_str!("shop.js") });
    host.post("plugins/build", build).await.expect(201);
    let children: Vec<_> = Tool::all_of(Source::Server).map(Tool::name).collect();
    let settings = json!({ "shared": true, "allow": [origin], "tools": children });
    host.put("installs/plugin/shop", settings).await.expect(200);
    set_prices(host, Source::Plugin).await;
}

pub async fn set_prices(owner: &Api, source: Source) {
    for tool in Tool::all_of(source).filter(|tool| tool.is_priced()) {
        // A priced tool is named for the order in which it is settled.
        let settle = tool.price.tool_name();
        owner
            .set_price(&tool.name(), "0.01", settle)
            .await
            .expect(200);
    }
}
