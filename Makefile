# `make demo` to look at Drover, `make test` to check it, `make build` for the binaries.

# scripts/setup puts a second Rust here when the one on PATH cannot build for the browser.
ifeq ($(wildcard $(shell rustc --print target-libdir --target wasm32-unknown-unknown 2>/dev/null)),)
export PATH := /var/cache/drover/rust/bin:$(PATH)
endif

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
RELEASE := DROVER=$(TARGET)/release/drover DROVER_LAB=$(TARGET)/release/drover-lab
DEFINITIONS := deploy/chart/definitions.yaml
TOOLS := /var/cache/drover/tools/bin

# Always the whole workspace: a subset would resolve other features, and compile everything again.
TEST := cargo test --workspace --locked
SUITES := $(basename $(notdir $(wildcard */tests/*.rs crates/*/tests/*.rs))) \
	$(notdir $(patsubst %/main.rs,%,$(wildcard */tests/*/main.rs crates/*/tests/*/main.rs)))
CLUSTER_SUITES := lab lab_itself
# The lab tests that `make test` runs, by the start of their names. `make test-slow` runs the others.
QUICK := kit:: refusals:: conventions:: moves::a_stateful_set moves::a_mover plans::a_dry_run plans::what_would_keep
QUICK += crashes::the_fence crashes::the_engine_is_killed control::a_cancel_while felis::a_server_moves
QUICK += last_copy::a_cancel standbys::moves::a_move_to
QUICK += archives::taking::an_archive_is archives::stores::what_the_first
QUICK += archives::moment::two_claims archives::minio::a_named_store
AS_ROOT := --config 'target."cfg(all())".runner="$(CURDIR)/scripts/as-root"'
SHELL_SCRIPTS := .ci/run $(shell grep -rlE '^.!.*\b(ba)?sh$$' scripts)

.NOTPARALLEL:
.PHONY: bench-declared bench-scale dist definitions lint-packaging test-definitions test-api test-slow test-versions
.PHONY: simulate simulate-bugs
.PHONY: build demo setup test lint lint-format lint-layers lint-rust lint-shell lint-typescript \
	test-build test-unit test-lab-itself test-lab test-browser bench soak test-mover bench-mover fuzz

# The server's build script makes the static mover.
build: setup
	cargo build --release --locked -p drover -p drover-lab
	install $(or $(DROVER_MOVER_BINARY),$(TARGET)/embedded/mover/$$(rustc --print host-tuple)/mover/drover-mover) \
		$(TARGET)/release/drover-mover

# ARCHITECTURES=arm64 picks some.
ARCHITECTURES := amd64 arm64 armv7
OTHER_ARCHITECTURE := $(if $(filter x86_64,$(shell uname -m)),arm64,amd64)
.PHONY: movers test-mover-architectures
movers:
	scripts/cross $(TARGET)/movers drover-mover $(ARCHITECTURES)

dist: movers
	DROVER_MOVERS=$(TARGET)/movers $(MAKE) build
	scripts/cross $(TARGET)/movers drover $(OTHER_ARCHITECTURE)
	scripts/dist $(TARGET)/release $(TARGET)/movers $(TARGET)/dist

definitions: test-build
	$(TARGET)/debug/drover definitions >$(DEFINITIONS)

demo: setup
	cargo build --profile demo --locked -p drover -p drover-lab
	DROVER=$(TARGET)/demo/drover DROVER_LAB=$(TARGET)/demo/drover-lab scripts/in-lab scripts/demo

setup:
	scripts/setup

test: lint test-definitions test-unit test-mover test-lab-itself test-lab test-browser

lint: lint-format lint-shell lint-typescript lint-packaging lint-layers lint-rust


lint-format: setup
	cargo fmt --all --check

lint-shell: setup
	shellcheck $(SHELL_SCRIPTS)

lint-typescript: setup
	cd end2end && npm run lint && npm run typecheck

lint-packaging: setup
	$(TOOLS)/helm lint --quiet deploy/chart
	$(TOOLS)/helm lint --quiet deploy/chart --set monitoring.serviceMonitor=true,monitoring.rules=true
	promtool check rules deploy/chart/alerts.yaml
	promtool test rules deploy/alerts.test.yaml
	$(TOOLS)/cargo-deny --locked check licenses

lint-layers: setup
	cargo run --quiet --locked -p drover-layers

lint-rust: setup
	cargo clippy --workspace --locked --all-targets -- -D warnings
	cargo clippy -p drover-app --locked --features hydrate --target wasm32-unknown-unknown -- -D warnings

test-build: setup
	$(TEST) --no-run

test-definitions: test-build
	$(TARGET)/debug/drover definitions | diff $(DEFINITIONS) - || { echo "Run: make definitions"; false; }

# Not part of `make test`. It needs Python 3 with venv.
test-api: test-build
	scripts/in-lab scripts/check-api

test-unit: test-build
	$(TEST) --no-fail-fast --lib --bins $(addprefix --test ,$(filter-out mover $(CLUSTER_SUITES),$(SUITES)))

# Many of these mostly wait, so more run at once than there are cores.
test-mover: test-build
	$(TEST) $(AS_ROOT) --test mover -- --test-threads=8 $(ONLY)

# Not part of `make test`. SEED=2 makes other changes.
.PHONY: test-tracker bench-large-file
test-tracker: test-build
	TRACKER_ROUNDS=10000 TRACKER_SEED=$(or $(SEED),1) $(TEST) $(AS_ROOT) --test mover -- --nocapture no_kind_of_write

# Not part of `make test`. ROUNDS=5 takes fewer archives.
.PHONY: test-archives
test-archives: build test-build
	$(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored archives::proof

# Not part of `make test`. ROUNDS=5 powers a node off fewer times, and SEED=2 at other instants.
.PHONY: test-standbys bench-standby
test-standbys: build test-build
	$(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored proof_of_failovers

# Not part of `make test`. QEMU has no perf events, so the tracker is left out.
test-mover-architectures: movers test-build
	scripts/setup qemu
	for architecture in $(ARCHITECTURES); do \
		$(TEST) --config "target.'cfg(all())'.runner='$(CURDIR)/scripts/under-qemu $(TARGET)/movers $$architecture'" \
			--test mover -- --test-threads=4 --skip tracking:: $(ONLY) || exit; \
	done

test-lab-itself: test-build
	$(TEST) --test lab_itself

# ONLY=text picks tests by name.
test-lab: test-build
	scripts/in-lab $(TEST) --test lab -- --test-threads=4 $(or $(ONLY),$(QUICK))

test-slow:
	$(MAKE) test-lab ONLY='$(addprefix --skip ,$(QUICK))'
	WITH_SLOW=1 $(MAKE) test-browser ONLY=@slow

# VERSIONS='1.30 1.31' picks some.
test-versions: test-build
	for version in $(VERSIONS); do \
		bin=$$(scripts/kube-version $$version) && $$bin/kubelet --version && \
		DROVER_KUBE_BIN=$$bin scripts/in-lab $(TEST) --test lab -- --test-threads=4 $(MAIN_JOBS) || exit; \
	done

test-browser: test-build
	scripts/in-lab npm --prefix end2end test -- $(if $(ONLY),--grep '$(ONLY)' --no-deps --workers 1)

# ROWS='first seal' picks rows by name.
bench-mover: setup
	cargo bench --locked $(AS_ROOT) -p drover-mover --bench mover -- $(ROWS)

# RUNS=N sets how many. SEED=N replays one, with its trace.
simulate: setup
	@cargo run --quiet --locked --profile simulate -p drover-sim --features mimalloc -- \
		$(if $(RUNS),--runs $(RUNS)) $(if $(SEED),--seed $(SEED))

# ONLY='name name' picks some.
simulate-bugs: setup
	scripts/simulate-bugs $(TARGET)/planted-bugs $(ONLY)

fuzz: setup
	scripts/fuzz

bench: bench-mover bench-scale bench-declared bench-large-file bench-standby build test-build
	$(RELEASE) scripts/in-lab $(TEST) --test lab -- --test-threads=1 --nocapture --ignored bench --skip bench_scale --skip bench_declared --skip bench_large_file --skip bench_standby

# It needs about 50 GiB.
bench-large-file: build test-build
	DROVER_LAB_DISK_GIB=32 $(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored bench_large_file

# It needs about 30 GiB. SCALE=100 makes the database smaller.
bench-standby: build test-build
	DROVER_LAB_DISK_GIB=32 $(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored bench_standby

# Each leaves thousands of objects behind, so it has a lab of its own.
bench-scale: build test-build
	$(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored bench_scale

# The second run lifts the controller manager's own rate limit, which is what the first ends up measuring.
bench-declared: build test-build
	$(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored bench_declared
	DROVER_LAB_CONTROLLER_QPS=200 $(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored bench_declared

soak: test-build
	scripts/in-lab $(TEST) --test lab -- --test-threads=1 --nocapture --ignored soak
