# Needs cargo, a C compiler, make and python3. Every other tool installs itself on first use.

CARGO ?= cargo
CARGO_TARGET_DIR ?= target
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml | head -n 1)
DROVER_SEED ?= 9
IMAGE ?= drover:$(VERSION)
CLUSTERS ?= 1 10
export CARGO DROVER_SEED

TARGET := $(abspath $(CARGO_TARGET_DIR))
DROVER := $(TARGET)/debug/drover
BENCH_BUILD := $(TARGET)/bench-build
TOOLS := tests/sandbox/tools --
SANDBOX := DROVER_BIN="$(DROVER)" tests/sandbox/run --
RUN_STAGES = DROVER_BIN="$(DROVER)" $(TOOLS) python scripts/run_tests.py
scripts_in = $(shell grep -rlIE '^.!/usr/bin/env $(1)' .ci examples scripts tests)

.PHONY: help build build-release test test-all test-unit test-slow test-upgrade test-pod chaos record-names
.PHONY: lint lint-rust lint-python lint-shell lint-workflows lint-chart lint-dependencies
.PHONY: bench bench-rehearsal conformance demo sandbox crds fuzz simulate image check-install

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' Makefile

build: ## Build a debug binary
	$(CARGO) build --locked

build-release:
	$(CARGO) build --locked --release

# The long runs test the binary that ships.
test-all test-slow chaos: DROVER := $(TARGET)/release/drover

test: build ## Run the tests that a change must pass; STAGES="e2e exclusive fleet install offline unit" picks some
	$(CARGO) test --locked --no-run
	@$(RUN_STAGES) $(STAGES)

test-all: build-release ## Run every test; STAGES picks some of those in scripts/stages.py, and DROVER_SEED the random ones
	$(CARGO) test --locked --no-run
	@FUZZ_SECONDS=$(or $(FUZZ_SECONDS),60) INSTALL_PROFILE=$(or $(INSTALL_PROFILE),dev) $(RUN_STAGES) $(or $(STAGES),all)

# The tests of the whole planner make millions of plans, and take several times as long without optimisation.
test-unit:
	$(CARGO) test --locked --no-fail-fast -- --skip plan::tests:: --skip tests::fleet::
	$(CARGO) test --locked --lib --no-default-features --profile simulate -- plan::tests:: tests::fleet:: --skip fleet::year

test-slow: build-release ## Run the end-to-end tests that are too slow for `make test`, but for the sweeps
	@$(RUN_STAGES) slow slow-exclusive slow-fleet

test-upgrade: build ## Hand groups over from each release to today's code; RELEASE_BINARIES=DIR holds prebuilt ones
	@$(RUN_STAGES) upgrade

test-pod: ## Run the release image from the chart under a real kubelet; POD_IMAGE=FILE names a prebuilt archive
	@$(RUN_STAGES) pod

chaos: build-release ## Kill drover between every two writes, fail every call in every way, and restore every phase
	@$(RUN_STAGES) sweeps

record-names: ## Record the public names of RELEASE, which must be in tests/upgrade/releases.txt
	PYTHONPATH=tests/upgrade $(TOOLS) python -m upgrade.releases
	PYTHONPATH=tests/upgrade:tests/e2e $(TOOLS) python -m upgrade.record_names $(RELEASE)

lint: lint-rust lint-python lint-shell lint-workflows lint-chart lint-dependencies ## Run every static check

lint-rust:
	$(CARGO) fmt --check
	rustfmt --check --edition 2024 fuzz/parsers.rs
	$(CARGO) clippy --locked --all-targets -- -D warnings

lint-python:
	$(TOOLS) ruff check . $(call scripts_in,python)
	$(TOOLS) ruff format --check . $(call scripts_in,python)
	$(TOOLS) mypy

lint-shell:
	$(TOOLS) shellcheck $(call scripts_in,bash)

lint-workflows:
	$(TOOLS) actionlint .github/workflows/*.yaml examples/gitops/github/*.yaml

lint-chart:
	$(TOOLS) helm lint --strict charts/drover

lint-dependencies:
	$(TOOLS) cargo-deny --locked check licenses bans sources

bench: ## Measure a release build, changes, and CLUSTERS="1 10" clusters at rest; DROVER_BIN skips the build
	$(if $(DROVER_BIN),,tests/bench/cold-build "$(BENCH_BUILD)")
	@DROVER_BIN="$(or $(DROVER_BIN),$(BENCH_BUILD)/release/drover)" PYTHONPATH=tests/e2e:tests/bench \
		tests/sandbox/run --no-operator -- python -m bench --output "$(TARGET)" \
		$(if $(DROVER_BIN),,--build-seconds "$(BENCH_BUILD)/cpu-seconds") $(CLUSTERS)

bench-rehearsal: ## Measure the rehearsal of 500 nodes and 20,000 pods, and of a tenth of that
	$(CARGO) bench --locked --no-default-features --bench rehearsal

# Only the command line counts, since a shell may have ACCOUNT and CLUSTER set for something else.
option = $(if $(filter command,$(origin $(1))),--$(2)="$($(1))")
conformance: build ## Try drover and AWS's unconfirmed rules in ACCOUNT=id CLUSTER=name, or else in the sandbox
	@DROVER_BIN="$(or $(DROVER_BIN),$(DROVER))" exec tests/conformance/run --output="$(TARGET)/conformance" \
		$(call option,ACCOUNT,account) $(call option,CLUSTER,cluster) $(call option,REGION,region) \
		$(call option,SUBNETS,subnets) $(call option,TEST_IMAGE,image) $(call option,ONLY,only) $(call option,CLEAN,clean)

demo: build ## Watch drover bring up all three kinds in the sandbox, replace one, and stop a bad image
	@$(SANDBOX) examples/demo.sh

sandbox: build ## Keep a sandbox up, and print how to reach it
	@$(SANDBOX) scripts/hold-sandbox

crds: build ## Regenerate crds/, schemas/ and docs/fields.md from the Rust types
	"$(DROVER)" crds --output-dir crds
	"$(DROVER)" crds --output-dir schemas --json-schema
	UPDATE_DOCS=1 $(CARGO) test --locked --lib the_field_reference

simulate: ## Drive the planner through 10,002 random histories, a third of them for each kind, and a year of a fleet
	DROVER_HISTORIES=3334 $(CARGO) test --locked --lib --no-default-features --profile simulate -- histories fleet::year

image: ## Build the container image; IMAGE=registry/name:tag names it
	CARGO="$(CARGO)" CARGO_TARGET_DIR="$(TARGET)" scripts/build-image "$(IMAGE)"

$(TARGET)/tools/bin/cargo-fuzz:
	$(CARGO) install --locked --debug --root "$(TARGET)/tools" cargo-fuzz@0.13.2

fuzz: $(TARGET)/tools/bin/cargo-fuzz ## Fuzz the parsers for FUZZ_SECONDS=300; needs a C++ compiler
	mkdir -p fuzz/corpus
	PATH="$(TARGET)/tools/bin:$$PATH" RUSTC_BOOTSTRAP=1 \
		$(CARGO) fuzz run --dev --sanitizer none parsers fuzz/corpus fuzz/seeds -- \
		-max_total_time=$(or $(FUZZ_SECONDS),300) -max_len=4096 -timeout=10

check-install: ## Install from a package and from git, and run each binary in the sandbox; INSTALL_PROFILE=release
	CARGO="$(CARGO)" CARGO_TARGET_DIR="$(TARGET)" scripts/check-install
