PYTHON ?= python3
BIN := .venv/bin
CDK_ARGS ?=

export CDK_DISABLE_CLI_TELEMETRY := true
export CDK_DISABLE_VERSION_CHECK := true

.PHONY: setup bench demo deploy test test-browser test-cluster test-packaging test-terraform lint lock

setup: .venv/.installed node_modules/.installed

.venv/.installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps -e .
	@touch $@

node_modules/.installed: package.json package-lock.json
	npm ci --no-audit --no-fund --loglevel=error
	@touch $@

demo: .venv/.installed
	@$(BIN)/kubetag demo

deploy: setup
	npx cdk deploy $(CDK_ARGS)

test: setup
	$(BIN)/pytest -q -n auto --dist loadfile -m "not terraform and not browser and not cluster and not packaging"

test-browser: setup
	$(BIN)/pytest -q -m browser

test-packaging: setup
	$(BIN)/pytest -q -m packaging

bench: .venv/.installed .tools/custodian/.installed
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

.tools/custodian/.installed: benchmarks/custodian.txt | .venv/.installed
	$(BIN)/python -m venv --clear .tools/custodian
	.tools/custodian/bin/pip install --quiet --disable-pip-version-check -r benchmarks/custodian.txt
	@touch $@

# Needs micromamba, the first time.
TOFU_PINS := opentofu=1.11.5 terraform-provider-aws=6.46.0
TOFU_STAMP := .tools/terraform/.$(subst =,-,$(subst $() ,+,$(TOFU_PINS)))

$(TOFU_STAMP):
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools/terraform" --override-channels -c conda-forge $(TOFU_PINS)
	@touch $@

test-terraform: .venv/.installed $(TOFU_STAMP)
	$(BIN)/pytest -q -m terraform tests/review/terraform

# Needs micromamba too, the first time.
KUBE_PINS := etcd=3.4.16 kubernetes-client=1.34.3 kubernetes-server=1.34.3
KUBE_TOOLS ?= $(CURDIR)/.tools/kubernetes

$(KUBE_TOOLS)/bin/kube-apiserver:
	micromamba create --quiet --yes --prefix "$(KUBE_TOOLS)" --override-channels -c conda-forge $(KUBE_PINS)

test-cluster: .venv/.installed $(KUBE_TOOLS)/bin/kube-apiserver
	PATH="$(KUBE_TOOLS)/bin:$$PATH" $(BIN)/pytest -q -m cluster tests/kube

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Needs uv. The result records versions only, no download addresses.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml -o requirements.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		benchmarks/custodian.in -o benchmarks/custodian.txt
