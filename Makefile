# Each target installs what it needs and is missing. Rust 1.95 through rustup, a C compiler and Node 20 come first.

CORPUS ?=
GUESTS := --manifest-path providers/Cargo.toml --target-dir target/guests
PEERS := tests/peers/node_modules/.package-lock.json
TYPESCRIPT := guest-sdk/typescript/node_modules/.package-lock.json
CONSOLE := host/assets/console/node_modules/.package-lock.json
NPM_SERVERS := tests/npm/node_modules/.package-lock.json
PYTHON := target/python/installed
HANZO := target/hanzo-pinned/installed target/hanzo-newest/installed
RIVALS := target/fastmcp/installed target/contextforge/installed
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
# Tests on more cores than this would use up the connections of their PostgreSQL.
CORES = $(shell OMP_THREAD_LIMIT=8 nproc)
# An end-to-end test spends much of its time waiting. The tests against outside programs wait less.
E2E_THREADS ?= $(shell expr 2 \* $(CORES))
INTEROP_THREADS ?= $(shell expr $(CORES) + 1)

.PHONY: run build dist packs jq chromium proxies systemd setup guests debug e2e test lint console-types format unify programs interop corpus freeze bench soak postgres

run: setup
	cargo build --profile quick --locked --package toolbay
	target/quick/toolbay serve --example

build: setup
	cargo build --release --locked --package toolbay

dist: NAME = toolbay-$$(target/release/toolbay --version | cut -d ' ' -f 2)-$$(uname -m)-linux
dist: build
	mkdir -p target/dist
	tar --create --gzip --file target/dist/$(NAME).tar.gz --owner 0 --group 0 --transform "s,^,$(NAME)/," \
		README.md CHANGELOG.md LICENSE docs --directory target/release toolbay

# The two SDKs, as an npm package and as a crate.
packs:
	mkdir -p target/packs
	cd guest-sdk/typescript/sdk && npm pack --silent --pack-destination "$(CURDIR)/target/packs"
	cargo package --quiet --allow-dirty --no-verify $(GUESTS) --package toolbay-sdk
	cp target/guests/package/toolbay-sdk-*.crate target/packs

setup: $(TYPESCRIPT) $(CONSOLE)
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2
	@providers/script/toolchain/clang --version >/dev/null 2>&1 \
		|| { $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes --no-install-recommends clang-19; } \
		|| { echo "install clang 18 or later, which builds QuickJS"; exit 1; }
	@cd / && npx --yes --prefer-offline --package esbuild@0.28.2 --call true

# The components that tests upload. In this profile they share their dependencies with a dev build of the built-in providers.
guests: setup
	cargo build --profile quick --locked $(GUESTS) --target wasm32-wasip2 \
		--package guest-desk --package guest-plain --package guest-probe --package guest-stock-http --package guest-versioned \
		--package example-guard --package example-plugin --package example-source

# The binary that tests drive. Naming a test gives it the features that `cargo test` resolves, so nothing is built twice.
debug: setup
	cargo build --locked --workspace --bins --test e2e

# The end-to-end tests whose names contain TEST, such as `make e2e TEST=idempotency`.
e2e: guests debug
	cargo test --locked --workspace --test e2e -- --test-threads $(E2E_THREADS) $(TEST)

test: guests debug
	cargo test --locked $(GUESTS)
	cargo test --locked --workspace -- --test-threads $(E2E_THREADS)

lint: setup console-types $(PEERS) $(PYTHON)
	@cargo fmt --version >/dev/null 2>&1 && cargo clippy --version >/dev/null 2>&1 || rustup component add rustfmt clippy
	cargo fmt --all --check
	cargo fmt --all --check --manifest-path providers/Cargo.toml
	cargo clippy --locked $(GUESTS) --all-targets -- -D warnings
	cargo clippy --locked $(GUESTS) --target wasm32-wasip2 -- -D warnings
	cargo clippy --locked --workspace --all-targets --test interop --test corpus --test freeze -- -D warnings
	tests/peers/node_modules/.bin/biome ci --error-on-warnings
	guest-sdk/typescript/node_modules/.bin/tsc --project guest-sdk/typescript
	guest-sdk/typescript/node_modules/.bin/tsc --project host/assets/console
	target/python/bin/ruff check --no-cache
	target/python/bin/ruff format --no-cache --check

# The console is checked against the API as the binary describes it. Building it needs no types.
console-types: debug
	target/debug/toolbay routes --openapi > target/openapi.json
	cd host/assets/console && npx --no -- openapi-typescript "$(CURDIR)/target/openapi.json" \
		--default-non-nullable=false --empty-objects-unknown --output description.d.ts

format: $(PEERS) $(PYTHON)
	cargo fmt --all
	cargo fmt --all --manifest-path providers/Cargo.toml
	tests/peers/node_modules/.bin/biome check --write
	target/python/bin/ruff format --no-cache

# After a change to the dependencies. A stale result costs only build time.
unify:
	@cargo hakari --version >/dev/null 2>&1 || cargo install --locked cargo-hakari
	cargo hakari generate

# What `interop` tests against. The conformance suite needs Node 22: an older one is left alone, and a second is put under target.
programs: jq postgres chromium proxies systemd target/promtool target/docker-registry target/oci-tools/bin/cosign $(PEERS) tests/pieces/node_modules/.package-lock.json $(NPM_SERVERS) $(PYTHON) $(HANZO) target/fastmcp/installed target/vault/bin/vault
	@test -x target/node22/bin/node || node -e 'process.exit(+(parseInt(process.versions.node) < 22))' \
		|| micromamba create --yes --quiet --prefix "$(CURDIR)/target/node22" --channel conda-forge nodejs=22 \
		|| { echo "install Node 22 or later, or micromamba"; exit 1; }

# The conformance suite runs by itself, since some of its checks are on a clock.
interop: guests debug packs programs
	cargo test --locked --workspace --test interop -- --test-threads $(INTEROP_THREADS) --show-output --skip conformance::
	cargo test --locked --workspace --test interop -- --show-output conformance::
	TEST_BACKEND=postgres cargo test --locked --package toolbay-store --lib
	TEST_BACKEND=postgres cargo test --locked --workspace --test e2e -- --test-threads $(E2E_THREADS)

corpus: guests debug $(PEERS) $(PYTHON)
	@test -d "$(CORPUS)" || { echo "name the folder of real inputs: make corpus CORPUS=dir"; exit 1; }
	CORPUS="$(abspath $(CORPUS))" cargo test --locked --workspace --test corpus -- --show-output

# Adds tests/releases/RELEASE, with what BINARY stores. Run it in a checkout of that release.
freeze: guests postgres
	@test -x "$(BINARY)" -a -n "$(RELEASE)" || { echo "name the binary and the release: make freeze BINARY=path RELEASE=name"; exit 1; }
	TEST_BINARY="$(abspath $(BINARY))" RELEASE="$(RELEASE)" cargo test --locked --workspace --test freeze -- --nocapture

bench: guests build postgres chromium $(PEERS) tests/bench/rivals/node_modules/.package-lock.json $(RIVALS) $(NPM_SERVERS)
	CORPUS="$(abspath $(CORPUS))" cargo bench --locked --package toolbay-tests --bench calls

# `SCENARIOS=a,b` runs only some of the part `tenants`.
soak: guests build postgres
	@command -v faketime >/dev/null \
		|| { $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes --no-install-recommends faketime; } \
		|| { echo "install libfaketime"; exit 1; }
	BENCH=$${BENCH:-tenants,largest,fairness,kills,leaks} cargo bench --locked --package toolbay-tests --bench calls

chromium:
	@command -v chromium >/dev/null \
		|| { $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes --no-install-recommends chromium; } \
		|| { echo "install Chromium"; exit 1; }

jq:
	@command -v jq >/dev/null \
		|| { $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes --no-install-recommends jq; } \
		|| { echo "install jq"; exit 1; }

proxies:
	@test -x /usr/sbin/nginx -a -x /usr/sbin/pgbouncer -a -x /usr/bin/tinyproxy \
		|| { $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes --no-install-recommends nginx-light pgbouncer tinyproxy-bin; } \
		|| { echo "install nginx, PgBouncer and tinyproxy"; exit 1; }

systemd:
	@command -v systemd-analyze >/dev/null \
		|| { $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes --no-install-recommends systemd; } \
		|| { echo "install systemd"; exit 1; }

postgres:
	@ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || command -v initdb >/dev/null \
		|| { $(AS_ROOT) apt-get update && $(AS_ROOT) apt-get install --yes --no-install-recommends postgresql; } \
		|| { echo "install PostgreSQL 15 or later"; exit 1; }

%/node_modules/.package-lock.json: %/package-lock.json
	@command -v npm >/dev/null || { echo "Node 20 or later is needed, with npm: https://nodejs.org"; exit 1; }
	cd $* && npm ci --no-audit --no-fund

$(PYTHON): tests/peers/requirements.txt
	python3 -m venv target/python
	target/python/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement $<
	touch $@

# These need Python 3.12. Where python3 is older, another is put under target.
target/hanzo-pinned/installed: PACKAGE := hanzoai==8.5.156
target/hanzo-newest/installed: PACKAGE := hanzoai==8.5.914
target/fastmcp/installed: PACKAGE := fastmcp==4.2.11
target/contextforge/installed: PACKAGE := mcp-contextforge-gateway==1.1.0
$(HANZO) $(RIVALS):
	@if python3 -c 'import sys; sys.exit(sys.version_info < (3, 12))'; then python3 -m venv $(@D); \
	else micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --channel conda-forge python=3.12 pip \
		|| { echo "install Python 3.12 or later, or micromamba"; exit 1; }; fi
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile $(PACKAGE)
	touch $@

target/vault/bin/vault:
	@micromamba create --yes --quiet --prefix "$(CURDIR)/target/vault" --channel conda-forge vault \
		|| { echo "install micromamba, or put a Vault binary at $@"; exit 1; }

# Installing Debian's package would also start a server.
target/promtool:
	mkdir -p target/prometheus
	cd target/prometheus && { apt-get download prometheus || { $(AS_ROOT) apt-get update && apt-get download prometheus; }; } \
		&& dpkg --extract prometheus_*.deb . && mv usr/bin/promtool .. \
		|| { echo "put Prometheus's promtool at $@"; exit 1; }
	rm -r target/prometheus

target/docker-registry:
	mkdir -p target/distribution
	cd target/distribution && { apt-get download docker-registry || { $(AS_ROOT) apt-get update && apt-get download docker-registry; }; } \
		&& dpkg --extract docker-registry_*.deb . && mv usr/bin/docker-registry .. \
		|| { echo "put the binary of the CNCF's Distribution registry at $@"; exit 1; }
	rm -r target/distribution

target/oci-tools/bin/cosign:
	@micromamba create --yes --quiet --prefix "$(CURDIR)/target/oci-tools" --channel conda-forge cosign=3 oras=1 \
		|| { echo "install micromamba, or put cosign 3 and oras in $(@D)"; exit 1; }
