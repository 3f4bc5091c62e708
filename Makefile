# Needs Go, make and git, and npm to lint.
# Everything else is fetched when it is first needed.

# Every target builds as a release does, so that they all share one set of compiled packages.
export CGO_ENABLED ?= 0
export GOFLAGS     := $(shell go env GOFLAGS) -trimpath

VERSION       ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo v0.0.0-$$(git describe --always --dirty --exclude '*'))
LINT_VERSION  := 2.12.2
GOLANGCI_LINT ?= bin/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
TS_VERSION    := 5.9.3
TSC           := bin/typescript-$(TS_VERSION)/node_modules/.bin/tsc
CONDA         := $(shell command -v micromamba || command -v conda)
TOOLS         := tools/crdgen tools/etcd tools/protogen
API_PACKAGES   = $(sort $(dir $(shell grep -rl --include='*.go' '^// +groupName=' ./internal)))
WIRE          := $(CURDIR)/internal/server/protomap
UNIT_PACKAGES  = $(shell go list ./... | grep -v /test/e2e)
# End-to-end tests mostly wait, so more of them run at once than there are cores.
E2E_PARALLEL  ?= 4
FUZZTIME      ?= 1m

# No target but the tools under bin/ is a file.
.PHONY: $(shell sed -n 's/^\([a-z0-9-]*\):.*/\1/p' Makefile)
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/gitopsd
	go build -o bin/gitopsd ./cmd/gitopsd

dist: ## Write archives for Linux and macOS, with checksums, to dist/
	go run ./deploy/release dist -version "$(VERSION)" $(ARGS)

image: ## Build the image for amd64 and arm64 and push it as IMAGE, or without that write it to dist/image
	go run ./deploy/release image -version "$(VERSION)" -push "$(IMAGE)" $(ARGS)

demo: ## Tour gitopsd on a local control plane, then leave it up; ARGS=--once ends after the tour
	@echo "Building the demo. The first time takes a few minutes."
	@go build -o bin/demo ./test/demo
	@exec bin/demo $(ARGS)

bench: build ## Measure syncs of 90 large apps; ARGS=-argocd compares with Argo CD, ARGS=-h lists the rest
	GITOPSD=$${GITOPSD:-$(CURDIR)/bin/gitopsd} go run ./test/bench/sync $(ARGS)

bench-fleet: build ## Measure a fan-out of 5 components over 100 clusters; ARGS goes to the benchmark
	GITOPSD=$${GITOPSD:-$(CURDIR)/bin/gitopsd} go run ./test/bench/fleet $(ARGS)

bench-images: build ## Measure image automation for 200 apps on 20 images; ARGS goes to the benchmark
	GITOPSD=$${GITOPSD:-$(CURDIR)/bin/gitopsd} go run ./test/bench/images $(ARGS)

bench-ui: build ## Measure the UI's list at 50 and 5,000 apps, and an app of 1,000 resources; ARGS goes to the benchmark
	GITOPSD=$${GITOPSD:-$(CURDIR)/bin/gitopsd} go run ./test/bench/ui $(ARGS)

test: test-unit test-e2e ## Run all tests; ARGS goes to go test

# go vet is left to make lint, since go test would analyse every dependency for it a second time.
test-unit: ## Run the tests of each package
	@go test -vet=off $(ARGS) $(UNIT_PACKAGES)

# Two packages at a time, because each has a control plane of its own. Go cannot
# see that these tests depend on the binary, so their results are never cached.
test-e2e: build ## Run the end-to-end tests
	GITOPSD=$${GITOPSD:-$(CURDIR)/bin/gitopsd} go test -vet=off -p 2 -timeout 15m -parallel $(E2E_PARALLEL) -count 1 $(ARGS) ./test/e2e/...

test-switch: build ## Switch from the real Argo CD to gitopsd and back; needs unshare, ip and user namespaces
	GITOPSD=$${GITOPSD:-$(CURDIR)/bin/gitopsd} go test -vet=off -tags argocd -count 1 $(ARGS) ./test/switchover

test-race: export CGO_ENABLED = 1
test-race: ## Run all tests under the race detector, with a server that ends at its first race; needs a C compiler
	go build -race -o bin/gitopsd-race ./cmd/gitopsd
	$(MAKE) test-unit ARGS='-race $(ARGS)'
	GITOPSD=$(CURDIR)/bin/gitopsd-race GORACE=halt_on_error=1 CGO_ENABLED=0 $(MAKE) test-e2e

lint-scripts: $(TSC) ## Check the types of the UI's scripts
	$(TSC) --checkJs --project internal/server/ui

# Go fuzzes one target at a time. What fails is kept in the package's testdata, and runs with its tests from then on.
fuzz: ## Run each fuzz target for FUZZTIME
	@git grep -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		echo "fuzzing $$target in $${file%/*}"; \
		go test "./$${file%/*}" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit 1; \
	done

lint: $(GOLANGCI_LINT) lint-scripts ## Check formatting, go vet and golangci-lint in every module, and the UI's scripts
	@unformatted=$$(gofmt -l $$(git ls-files --cached --others --exclude-standard '*.go')); \
		[ -z "$$unformatted" ] || { echo "Run gofmt -w on:" $$unformatted; exit 1; }
	go vet -tags argocd ./...
	"$(abspath $(GOLANGCI_LINT))" run ./...
	@# The tools are a few lines each, and these two linters would spend minutes on their dependencies.
	@for module in $(TOOLS); do \
		echo "linting $$module"; \
		(cd $$module && go vet ./... && "$(abspath $(GOLANGCI_LINT))" run --disable staticcheck,unused ./...) || exit 1; \
	done

generate: ## Write deploy/crds from the API packages, the gRPC descriptors from the .proto files, and docs/cli.md
	go run -C tools/protogen . "$(WIRE)/proto" "$(WIRE)/descriptors.binpb"
	go run -C tools/crdgen . -root "$(CURDIR)" -out "$(CURDIR)/deploy/crds" $(API_PACKAGES)
	go test ./cmd/gitopsd -count 1 -run TestTheReferenceIsCurrent -update

check-generated: ## Fail if a file is not what make generate writes
	@fresh=$$(mktemp) && trap 'rm -f "$$fresh"' EXIT && \
		go run -C tools/protogen . "$(WIRE)/proto" "$$fresh" && \
		{ cmp -s "$(WIRE)/descriptors.binpb" "$$fresh" || { echo "descriptors.binpb is out of date: run make generate"; exit 1; }; }
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
		go run -C tools/crdgen . -root "$(CURDIR)" -out "$$fresh" $(API_PACKAGES) && \
		{ diff -r -x Kustomization deploy/crds "$$fresh" || { echo "deploy/crds is out of date: run make generate"; exit 1; }; }

$(TSC):
	mkdir -p bin/typescript-$(TS_VERSION)
	npm install --prefix bin/typescript-$(TS_VERSION) --no-save --no-audit --no-fund --ignore-scripts --silent typescript@$(TS_VERSION)

bin/golangci-lint-$(LINT_VERSION)/bin/golangci-lint:
ifneq ($(CONDA),)
	$(CONDA) create --yes --quiet --prefix "$(abspath $(@D)/..)" --override-channels --channel conda-forge golangci-lint=$(LINT_VERSION)
else
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
endif
