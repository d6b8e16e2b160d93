CARGO := scripts/cargo
SARTOR := target/release/sartor
PYTHON := target/tools/python/bin
GUESTS := $(notdir $(wildcard guest/* tests/guests/*))
CLUSTER_TOOLS := etcd kubernetes-server=1.34.3
TEST_TOOLS := $(CLUSTER_TOOLS) kubernetes-client=1.34.3 kubernetes-helm kustomize oras cosign go-nocgo valgrind
BENCH_TOOLS := $(CLUSTER_TOOLS) go-yq kustomize kyverno-cli opa time wrk go-nocgo
BENCHED := sartor-cli sartor-capi sartor-bench tower-proxy

# Real manifests for the tests and the benchmark. Both say what they leave out without them.
export SARTOR_CORPUS ?= $(abspath ../shared/corpus)

.PHONY: demo build dist test lint header bench

demo: build
	$(SARTOR) render -p examples/first/site.yaml --target edge-1 examples/first/app.yaml

build:
	$(CARGO) build --release --locked --package sartor-cli --features precompiled

dist:
	scripts/dist

test:
	scripts/install-tools $(TEST_TOOLS) || [ -z "$$CI" ]
	TOOLS=target/tools/helm3 scripts/install-tools kubernetes-helm=3 || [ -z "$$CI" ]
	scripts/install-debian || [ -z "$$CI" ]
	scripts/install-python-tools || [ -z "$$CI" ]
	$(CARGO) build --workspace --all-targets --locked
	$(CARGO) test --workspace --locked

lint:
	scripts/install-tools shellcheck selene go-nocgo cargo-deny cargo-machete
	target/tools/bin/cargo-machete
	target/tools/bin/cargo-deny --locked check licenses
	$(CC) -std=c11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I host/capi/include bench/jobs/*.c tests/c/*.c
	cd examples && ../target/tools/bin/selene --quiet nginx
	test -z "$$(target/tools/bin/gofmt -l examples)"
	cd examples/go-proxy && CC=cc CGO_ENABLED=1 ../../target/tools/bin/go vet
	target/tools/bin/shellcheck .ci/run scripts/*
	scripts/install-python-tools
	rm -rf target/python-bindings && $(PYTHON)/componentize-py --wit-path wit --world module bindings target/python-bindings
	$(PYTHON)/ruff check --no-cache examples
	MYPYPATH=target/python-bindings $(PYTHON)/mypy --strict --follow-imports=silent --cache-dir=target/mypy examples/python examples/no-host
	rustfmt --check --edition 2024 host/cli/template/src/lib.rs
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy --manifest-path fuzz/Cargo.toml --target-dir target --locked -- -D warnings
	$(CARGO) clippy --target wasm32-unknown-unknown --locked $(GUESTS:%=--package sartor-%) -- -D warnings

header:
	SARTOR_WRITE_HEADER=1 $(CARGO) test --workspace --locked --test header

bench:
	scripts/install-tools $(BENCH_TOOLS)
	scripts/install-debian
	scripts/install-python-tools
	$(CARGO) build --release --locked $(BENCHED:%=--package %) --features sartor-cli/precompiled
	target/release/sartor-bench $(ONLY)
