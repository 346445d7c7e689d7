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
# Lab tests that `make test` leaves to `make test-slow`, by the start of their names.
SLOW := install:: scale::limits:: postgres:: checks_that_are_interrupted a_revoked_node_takes_back movers_that_cannot_reach
SLOW += declared::clone_sets:: declared::moves_go_on declared::nfs::a_drain declared::nfs::an_orphaning
SLOW += troubled_nodes::a_target_must control::writes_that_outrun declared::microservices::another_owners
SLOW += archives::taking::a_move_can archives::recovery:: archives::interrupted:: felis::a_server_that_drover
SLOW += felis::the_notice datastore:: admission::gate::an_etcd_only archives::minio::restarts
SLOW += last_copy::a_dead_nodes last_copy::a_retention last_copy::the_volume_of ties::a_move_that_would ties::a_volume_with_no
SLOW += pinned::a_pin_that pinned::a_deployment_follows pinned::a_rolling archives::restoring::a_workload_
# What `make test-versions` runs on each of these minor versions of Kubernetes.
VERSIONS := 1.30 1.31 1.32 1.33 1.34
MAIN_JOBS := admission::gate::with_no_engine admission::gate::the_gate_adopts moves::a_stateful_set_moves
MAIN_JOBS += control::a_cancel_while_the_workload_saves archives::restoring::a_restore_switches
AS_ROOT := --config 'target."cfg(all())".runner="$(CURDIR)/scripts/as-root"'
SHELL_SCRIPTS := .ci/run $(shell grep -rlE '^.!.*\b(ba)?sh$$' scripts)

.NOTPARALLEL:
.PHONY: bench-declared bench-scale dist definitions lint-packaging test-definitions test-api test-slow test-versions
.PHONY: build demo setup test lint lint-format lint-rust lint-shell lint-typescript \
	test-build test-unit test-lab-itself test-lab test-browser bench soak test-mover bench-mover fuzz

# The server's build script makes the static mover.
build: setup
	cargo build --release --locked -p drover -p drover-lab
	install $(or $(DROVER_MOVER_BINARY),$(TARGET)/embedded/mover/$$(rustc --print host-tuple)/release/drover-mover) \
		$(TARGET)/release/drover-mover

dist: build
	scripts/dist $(TARGET)/release $(TARGET)/dist

definitions: test-build
	$(TARGET)/debug/drover definitions >$(DEFINITIONS)

demo: build
	$(RELEASE) scripts/in-lab scripts/demo

setup:
	scripts/setup

test: lint test-definitions test-unit test-mover test-lab-itself test-lab test-browser

lint: lint-format lint-shell lint-typescript lint-packaging lint-rust

lint-format: setup
	cargo fmt --all --check

lint-shell: setup
	shellcheck $(SHELL_SCRIPTS)

lint-typescript: setup
	cd end2end && npm run lint && npm run typecheck

lint-packaging: setup
	$(TOOLS)/helm lint --quiet deploy/chart
	$(TOOLS)/cargo-deny --locked check licenses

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
	$(TEST) --lib --bins $(addprefix --test ,$(filter-out mover $(CLUSTER_SUITES),$(SUITES)))

# Many of these mostly wait, so more run at once than there are cores.
test-mover: test-build
	$(TEST) $(AS_ROOT) --test mover -- --test-threads=8 $(ONLY)

test-lab-itself: test-build
	$(TEST) --test lab_itself

# ONLY=text picks tests by name.
test-lab: test-build
	scripts/in-lab $(TEST) --test lab -- --test-threads=4 $(or $(ONLY),$(addprefix --skip ,$(SLOW)))

test-slow:
	$(MAKE) test-lab ONLY='$(SLOW)'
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

fuzz: setup
	scripts/fuzz

bench: bench-mover bench-scale bench-declared build test-build
	$(RELEASE) scripts/in-lab $(TEST) --test lab -- --test-threads=1 --nocapture --ignored bench --skip bench_scale --skip bench_declared

# Each leaves thousands of objects behind, so it has a lab of its own.
bench-scale: build test-build
	$(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored bench_scale

# The second run lifts the controller manager's own rate limit, which is what the first ends up measuring.
bench-declared: build test-build
	$(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored bench_declared
	DROVER_LAB_CONTROLLER_QPS=200 $(RELEASE) scripts/in-lab $(TEST) --test lab -- --nocapture --ignored bench_declared

soak: test-build
	scripts/in-lab $(TEST) --test lab -- --test-threads=1 --nocapture --ignored soak
