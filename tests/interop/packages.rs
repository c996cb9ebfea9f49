//! Packages in a real registry, with the real oras and cosign.

use std::process::Command;

use serde_json::{Value, json};
use toolbay_harness::guests::{self, Version};
use toolbay_harness::oci::digest_of;
use toolbay_harness::postgres::Server;
use toolbay_harness::{
    Answer, Api, Author, Isolated, OwnCache, Toolbay, fail, peer_command, project_path, succeed,
};

pub const USERNAME: &str = "team";
pub const PASSWORD: &str = "registry-password";
/// That password, by bcrypt.
const HASH: &str = "$2y$04$abcdefghijklmnopqrstuuvMfIFKvu0UMo4ROgipiW53f9qa5YK3q";
const URL: &str = "http://127.0.0.1:8";

pub async fn start_registry() -> Isolated {
    let folder = tempfile::tempdir().unwrap();
    let config = json!({
        "version": 0.1,
        "storage": { "filesystem": { "rootdirectory": folder.path().join("storage") } },
        "http": { "net": "unix", "addr": "socket" },
        "auth": { "htpasswd": { "realm": "test", "path": "htpasswd" } },
    });
    std::fs::write(folder.path().join("config.yml"), config.to_string()).unwrap();
    std::fs::write(
        folder.path().join("htpasswd"),
        format!("{USERNAME}:{HASH}\n"),
    )
    .unwrap();
    std::fs::copy(
        project_path("target/docker-registry"),
        folder.path().join("registry"),
    )
    .unwrap();
    // `sh` starts it, as a file that another thread's child still holds open for writing cannot be run yet.
    Isolated::start(
        folder,
        &["sh", "-c", "sleep 0.2; exec ./registry serve config.yml"],
    )
    .await
}

/// A team's machine, logged in to its registry.
struct Team {
    registry: Isolated,
    author: Author,
}

impl Team {
    async fn start() -> Self {
        let team = Self {
            registry: start_registry().await,
            author: Author::new(),
        };
        succeed(&mut team.tool(
            "oras",
            &[
                "login",
                "--plain-http",
                "-u",
                USERNAME,
                "-p",
                PASSWORD,
                team.registry.host(),
            ],
        ));
        team
    }

    fn tool(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = peer_command(program, None);
        command.args(arguments).current_dir(self.author.path("."));
        command
            .env("HOME", self.author.path("."))
            .env("DOCKER_CONFIG", self.author.path("docker"))
            .env("COSIGN_PASSWORD", "");
        command
    }

    fn reference(&self, name: &str) -> String {
        format!("{}/{name}", self.registry.host())
    }

    /// Gives the reference with its digest.
    fn publish(&self, host: &Api, name: &str, component: &[u8]) -> String {
        std::fs::write(self.author.path("p.wasm"), component).unwrap();
        let mut command = self.author.command(
            host,
            ".",
            &["publish", &self.reference(name), "p.wasm", "--allow", URL],
        );
        succeed(command.env("DOCKER_CONFIG", self.author.path("docker")))
            .trim()
            .to_owned()
    }

    fn oras_push(&self, name: &str, component: &[u8], layer_type: &str) -> String {
        std::fs::write(self.author.path("p.wasm"), component).unwrap();
        let reference = self.reference(name);
        succeed(&mut self.tool(
            "oras",
            &[
                "push",
                "--plain-http",
                &reference,
                &format!("p.wasm:{layer_type}"),
            ],
        ));
        let digest = succeed(&mut self.tool("oras", &["resolve", "--plain-http", &reference]));
        format!("{reference}@{}", digest.trim())
    }

    fn sign(&self, key: &str, reference: &str, is_new_form: bool) {
        let form = format!("--new-bundle-format={is_new_form}");
        let offline = [
            "sign",
            "-y",
            "--use-signing-config=false",
            "--tlog-upload=false",
        ];
        succeed(self.tool("cosign", &offline).args([
            &form,
            "--key",
            &format!("{key}.key"),
            reference,
        ]));
    }

    async fn let_in(&self, host: &Api) {
        host.put(
            &format!("registries/{}", self.registry.host()),
            json!({ "username": USERNAME, "password": PASSWORD }),
        )
        .await
        .expect(201);
    }

    async fn install(&self, host: &Api, name: &str) -> Answer {
        host.put("plugins/authored/p", json!({ "oci": self.reference(name) }))
            .await
    }
}

fn tiny(variant: usize) -> Vec<u8> {
    guests::with_padding(&guests::handwritten("", ""), variant)
}

fn tag_of(reference: &str) -> String {
    reference.split_once('@').unwrap().1.replace(':', "-")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plugin_is_published_installed_upgraded_and_rolled_back() {
    let team = Team::start().await;
    let host = Toolbay::start();
    let first = team.publish(&host, "acme/p:1.0.0", &Version::First.component());
    let reference = team.reference("acme/p:1.0.0");
    assert!(fail(&mut host.cli(&["registries", "inspect", &reference])).contains("wants a login"));
    let login = [
        "registries",
        "login",
        team.registry.host(),
        "--username",
        USERNAME,
        "--password",
        "env:PASSWORD",
    ];
    succeed(host.cli(&login).env("PASSWORD", PASSWORD));
    assert!(
        succeed(&mut host.cli(&["registries", "inspect", &reference]))
            .contains(&format!("It asks for the origins: {URL}"))
    );
    let config = json!({ "url": URL });
    let add = [
        "installs",
        "add",
        "plugin/p",
        "--oci",
        &reference,
        "--allow",
        URL,
        "--config",
        &config.to_string(),
    ];
    assert!(succeed(&mut host.cli(&add)).contains(&first));
    host.activate_all().await;
    assert_eq!(host.call("p_show", json!({})).await.result(), config);

    team.publish(&host, "acme/p:1.1.0", &Version::Renaming.component());
    assert!(succeed(&mut host.cli(&["installs", "outdated"])).contains("1.1.0"));
    assert!(succeed(&mut host.cli(&["installs", "upgrade", "plugin/p"])).contains("+ tool p_new"));
    assert_eq!(
        host.call("p_show", json!({})).await.result(),
        json!({ "baseUrl": URL })
    );
    assert!(succeed(&mut host.cli(&["installs", "rollback", "plugin/p"])).contains(&first));
    assert_eq!(host.call("p_show", json!({})).await.result(), config);
}

#[tokio::test(flavor = "multi_thread")]
async fn oras_reads_ours_and_we_read_its() {
    let team = Team::start().await;
    let host = Toolbay::start();
    team.let_in(&host).await;
    let ours = team.publish(&host, "ours:1", &tiny(0));
    succeed(&mut team.tool(
        "oras",
        &["pull", "--plain-http", "--output", "pulled", &ours],
    ));
    assert_eq!(
        std::fs::read(team.author.path("pulled/p.wasm")).unwrap(),
        tiny(0)
    );
    let fetched = |what: &str| -> Value {
        serde_json::from_str(&succeed(
            &mut team.tool("oras", &["manifest", what, "--plain-http", &ours]),
        ))
        .unwrap()
    };
    assert_eq!(
        fetched("fetch")["config"]["mediaType"],
        "application/vnd.wasm.config.v0+json"
    );
    let config = fetched("fetch-config");
    assert_eq!([&config["architecture"], &config["os"]], ["wasm", "wasip2"]);
    assert_eq!(config["layerDigests"], json!([digest_of(&tiny(0))]));
    assert_eq!(
        config["component"]["exports"],
        json!(["toolbay:provider/source@1.0.0"])
    );

    for (layer_type, status) in [
        ("application/wasm", 201),
        ("application/vnd.wasm.content.layer.v1+wasm", 200),
    ] {
        team.oras_push("theirs:1", &guests::component("guest-plain"), layer_type);
        team.install(&host, "theirs:1").await.expect(status);
        host.activate_all().await;
        assert_eq!(host.call("p_stock_count", json!({})).await.result(), 2);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn cosign_s_signatures_are_checked_in_both_forms() {
    let team = Team::start().await;
    for key in ["team", "stranger"] {
        succeed(&mut team.tool("cosign", &["generate-key-pair", "--output-key-prefix", key]));
    }
    let keys = team.author.path("team.pub");
    let host = Toolbay::start_with(&[
        ("SIGNING_KEYS", keys.to_str().unwrap()),
        ("REQUIRE_SIGNED", "true"),
    ]);
    team.let_in(&host).await;
    let fingerprint = host.get("trust").await.expect(200)["operatorFingerprints"].take();
    let mut variants = 0..;

    for (repository, is_new_form, suffix, status) in
        [("new", true, "", 201), ("old", false, ".sig", 200)]
    {
        let mut push = |tag: &str| {
            let component = tiny(variants.next().unwrap());
            (
                team.oras_push(
                    &format!("{repository}:{tag}"),
                    &component,
                    "application/wasm",
                ),
                component,
            )
        };
        let install = async |tag: &str| team.install(&host, &format!("{repository}:{tag}")).await;
        push("unsigned");
        install("unsigned")
            .await
            .refused_with(403, "not_signed", "is not signed");
        team.sign("stranger", &push("other").0, is_new_form);
        install("other")
            .await
            .refused_with(403, "not_signed", "is signed only by other keys");

        let (good, _) = push("good");
        team.sign("stranger", &good, is_new_form);
        team.sign("team", &good, is_new_form);
        assert_eq!(
            install("good").await.expect(status)["package"]["signers"],
            fingerprint
        );

        let copy = format!("{}{suffix}", tag_of(&push("copied").0));
        let original = team.reference(&format!("{repository}:{}{suffix}", tag_of(&good)));
        succeed(&mut team.tool("oras", &["tag", "--plain-http", &original, &copy]));
        install("copied")
            .await
            .refused_with(403, "not_signed", "made for another digest");

        let (changed, mut component) = push("changed");
        team.sign("team", &changed, is_new_form);
        let hex = digest_of(&component).replace("sha256:", "");
        *component.last_mut().unwrap() = 1;
        let blob = team.registry.path(&format!(
            "storage/docker/registry/v2/blobs/sha256/{}/{hex}/data",
            &hex[..2]
        ));
        std::fs::write(blob, component).unwrap();
        install("changed").await.refused_with(
            422,
            "invalid_component",
            "changed after it was published",
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_moved_tag_changes_nothing_until_an_upgrade() {
    let team = Team::start().await;
    let mut host = Toolbay::start();
    team.let_in(&host).await;
    team.oras_push("p:latest", &tiny(0), "application/wasm");
    team.install(&host, "p:latest").await.expect(201);
    let moved = team.oras_push(
        "p:latest",
        &guests::component("example-plugin"),
        "application/wasm",
    );

    host.restart().unwrap();
    host.post("installs/plugin/p/refresh", json!({}))
        .await
        .expect(200);
    host.patch("installs/plugin/p", json!({ "allow": [URL] }))
        .await
        .expect(200);
    assert_eq!(host.tool_names().await, ["p_run"]);
    assert_eq!(
        host.get("installs/outdated").await.expect(200)["outdated"][0]["movedTo"],
        moved.split_once('@').unwrap().1
    );
    host.post("installs/plugin/p/upgrade", json!({}))
        .await
        .expect(200);
    assert_eq!(host.tool_names().await, ["p_greet"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_replica_needs_no_registry() {
    let team = Team::start().await;
    let server = Server::start(&[]);
    let database = server.new_database();
    let shared = [
        ("DATABASE_URL", database.url.as_str()),
        ("MASTER_KEY", "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="),
        ("ADMIN_KEY", "shared"),
    ];
    let first = Toolbay::start_with(&shared);
    team.let_in(&first).await;
    team.oras_push("p:1", &tiny(0), "application/wasm");
    team.install(&first, "p:1").await.expect(201);
    first
        .put(
            "sources/team",
            json!({ "oci": team.oras_push("team:1", &tiny(1), "application/wasm") }),
        )
        .await
        .expect(201);
    first.put("installs/team/t", json!({})).await.expect(201);
    first.activate_all().await;
    drop(team);

    let other_cache = OwnCache::with_built_ins();
    let second = Toolbay::start_with(&[&shared[..], &[other_cache.setting()]].concat());
    for tool in ["p_run", "t_run"] {
        assert_eq!(second.call(tool, json!({})).await.result(), true);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_guard_is_published_and_installed_as_a_plugin_is() {
    let team = Team::start().await;
    let host = Toolbay::start_with(&[("EXAMPLE", "true")]);
    let reference = team.reference("inside:1");
    team.author.run(&host, ".", &["new", "inside", "--guard"]);
    succeed(
        team.author
            .command(&host, "inside", &["publish", &reference])
            .env("DOCKER_CONFIG", team.author.path("docker")),
    );
    team.let_in(&host).await;
    succeed(&mut host.cli(&[
        "installs",
        "add",
        "plugin/inside",
        "--oci",
        &reference,
        "--config",
        r#"{"domain": "example.net"}"#,
    ]));
    succeed(&mut host.cli(&["guards", "put", "inside"]));
    host.call(
        "hello_greet",
        json!({ "name": "you", "to": "ada@example.com" }),
    )
    .await
    .refused_with(403, "blocked_by_guard", "inside example.net");
}
