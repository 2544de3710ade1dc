MODULES  := core providers/aws providers/azure providers/sim test
PACKAGES := $(MODULES:%=./%/...)
TOOLS    := $(abspath $(or $(DOVETAIL_TOOLS),.tools/bin))
MAIN     := ./providers/aws/cmd/dovetail
AZURE    := ./providers/azure/cmd/dovetail-azure

VERSION := $(shell awk '$$1 == "appVersion:" { print $$2 }' charts/dovetail/Chart.yaml)
STAMP   := -X github.com/dovetail-autoscaler/dovetail/core/app.release=v$(VERSION)
RELEASE := bin/release --version="$(VERSION)"
BINDIR  ?= $(or $(shell go env GOBIN),$(firstword $(subst :, ,$(shell go env GOPATH)))/bin)

CLOUD       ?= aws
STORY       ?= launch
BOOT_SPREAD ?= 45s
SEAT_PODS   ?= true
SEED        ?= 1
NODES       ?= 1000
FAULTS      ?= false
RACE        ?= false
REWRITE     ?= false
FOR         ?= 5m
FUZZTIME    ?= 1m
VULNDB      ?= https://vuln.go.dev

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help build install dist image tag-check bin/release tools test scenarios generate chart-crds lint demo demo-picture sim up spot-warning shortage new-image down bench bench-live scale load long soak fuzz vuln api-check differential bin/local

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/dovetail, the AWS binary, and bin/dovetail-azure
	go build -o bin/ $(MAIN) $(AZURE)

install: ## Install dovetail and its kubectl plugin [BINDIR=DIR; by default, where go install would]
	go build -ldflags '$(STAMP)' -o "$(BINDIR)/dovetail" $(MAIN)
	ln -sf dovetail "$(BINDIR)/kubectl-dovetail"
	ln -sf dovetail "$(BINDIR)/kubectl_complete-dovetail"

# Cross-compiles the programs $(2) into bin/SYSTEM_ARCH for each platform of $(1).
# The same source and Go give the same bytes: no path or commit is recorded, and the caller's
# GOFLAGS and processor levels are overridden.
cross = for platform in $(1); do \
		echo "Building for $$platform" >&2; \
		CGO_ENABLED=0 GOFLAGS=-buildvcs=false GOAMD64=v1 GOARM64=v8.0 GOOS=$${platform%_*} GOARCH=$${platform\#*_} \
			go build -trimpath -ldflags '-s -w $(STAMP)' -o bin/$$platform/ $(2) || exit; \
	done

dist: bin/release ## Build archives, SBOMs, charts, OCI images and checksums in dist/ [VERSION=1.2.3 IMAGES=REGISTRY/OWNER]
	@$(RELEASE) check --images="$(IMAGES)"
	@hack/tools.sh helm
	@$(call cross,linux_amd64 linux_arm64 darwin_amd64 darwin_arm64,$(MAIN) $(AZURE))
	rm -rf dist
	"$(TOOLS)/helm" package charts/dovetail charts/dovetail-azure charts/dovetail-crd --version "$(VERSION)" --app-version "$(VERSION)" --destination dist
	$(RELEASE) charts dist/*.tgz --images="$(IMAGES)"
	$(RELEASE) dist dist
	$(RELEASE) dist dist --program=dovetail-azure

# Standard output holds only the values, so that it can be sent to a file.
image: bin/release ## Push a multi-arch image to REPO=REGISTRY/NAME, and print its Helm values [VERSION=1.2.3 CLOUD=azure]
	@$(RELEASE) check "$(REPO)"
	@$(call cross,linux_amd64 linux_arm64,$(wildcard ./providers/$(CLOUD)/cmd/dovetail*))
	@$(RELEASE) push "$(REPO)" --program=$(notdir $(wildcard ./providers/$(CLOUD)/cmd/dovetail*))

tag-check: ## Fail unless TAG=v1.2.3 is the chart's version, and it and core/TAG are on this commit
	@[ "$(TAG)" = "v$(VERSION)" ] || { echo "The tag is '$(TAG)', but charts/dovetail/Chart.yaml has version $(VERSION)." >&2; exit 1; }
	@for tag in "$(TAG)" "core/$(TAG)"; do \
		git tag --points-at HEAD | grep -qxF "$$tag" || { echo "This commit lacks the tag $$tag. See Releasing in CONTRIBUTING.md." >&2; exit 1; }; \
	done

demo: build tools bin/local ## Watch pending pods get nodes on a local cluster
	@bin/local demo

demo-picture: build tools bin/local ## Run the demo, and record it as docs/demo.svg
	@bin/local demo --record=docs/demo.svg

sim: tools ## Run the simulated provider on a local cluster, with no AWS code, until Ctrl-C
	@go build -o bin/dovetail-sim ./providers/sim/cmd/dovetail-sim
	@bin/dovetail-sim up

up: build tools bin/local ## Start a local cluster and leave it running [FLAGS="--eviction-cost=0 ..."]
	@bin/local up -- $(FLAGS)

spot-warning: bin/local ## Have EC2 take back a spot node of that cluster, after its notice [NODE=NAME]
	@bin/local spot-warning --node="$(NODE)"

shortage: bin/local ## Have it sell out of some offerings [TYPE=m6a.large ZONE=us-east-1a CAPACITY_TYPE=spot FOR=5m]
	@bin/local shortage --type="$(TYPE)" --zone="$(ZONE)" --capacity-type="$(CAPACITY_TYPE)" --for="$(FOR)"

new-image: bin/local ## Have it release a machine image
	@bin/local new-image

down: bin/local ## Stop the cluster that `make up` started
	@bin/local down

test: build tools ## Run the tests, the end-to-end ones included
	@hack/tools.sh moto
	hack/test.sh $(PACKAGES)

scenarios: build ## Compare the commands' output with test/scenarios/testdata/expected [REWRITE=true]
	go test -count 1 -vet=off ./core/internal/proof -rewrite=$(REWRITE) -ginkgo.focus 'are unchanged'
	go test -count 1 -vet=off ./test/scenarios -rewrite=$(REWRITE) $(if $(filter true,$(REWRITE)),,-ginkgo.label-filter '!long')

long: build tools ## Run the tests that are too slow for CI
	go test -p 1 -count 1 -timeout 60m \
		$(sort $(dir $(shell grep -rlF --include='*_test.go' 'Label("long")' $(MODULES:%=./%)))) -ginkgo.label-filter long

soak: build tools ## Run the controller under seeded faults [SEED="N..." CLOUD=azure RACE=true SABOTAGE="NAME..."]
	DOVETAIL_CLOUD="$(CLOUD)" DOVETAIL_SEED="$(SEED)" DOVETAIL_RACE="$(RACE)" DOVETAIL_SABOTAGE="$(SABOTAGE)" go test -v -count 1 -timeout 24h ./test/soak -ginkgo.v -ginkgo.timeout 24h

fuzz: ## Fuzz each parser in turn [FUZZTIME=1m FUZZ=PATTERN]
	hack/fuzz.sh "$(FUZZTIME)" "$(or $(FUZZ),.)" $(FUZZFLAGS)

vuln: ## Look for known vulnerabilities that the code can reach [VULNDB=URL]
	@hack/tools.sh govulncheck
	status=0; for module in $(MODULES); do "$(TOOLS)/govulncheck" -C $$module -db "$(VULNDB)" ./... || status=1; done; exit $$status

api-check: ## Fail if the exported Go API would break a user of BASE=COMMIT
	@hack/tools.sh apidiff
	@hack/api-check.sh "$(TOOLS)/apidiff" "$(BASE)" core

# The linter caches findings with their absolute paths, so a cache shared between checkouts
# reports on the wrong files.
lint: ## Run actionlint on the workflows, and golangci-lint on all code and tests
	@hack/tools.sh actionlint
	"$(TOOLS)/actionlint" .github/workflows/*.yaml
	@hack/tools.sh golangci-lint
	GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" "$(TOOLS)/golangci-lint" run $(PACKAGES)

generate: ## Regenerate the CRDs, the charts' copies of them, deep-copy methods and docs/reference
	@hack/tools.sh controller-gen
	PATH="$(TOOLS):$$PATH" go generate $(PACKAGES)
	@$(MAKE) --no-print-directory chart-crds

# From the binary, since some validation rules are added in Go.
chart-crds: build
	{ echo '# Written by `make generate`. Do not edit.' && bin/dovetail crds; } >charts/dovetail/crds/crds.yaml
	{ echo '# Written by `make generate`. Do not edit.' && bin/dovetail-azure crds; } >charts/dovetail-azure/crds/crds.yaml
	cp charts/dovetail/crds/crds.yaml charts/dovetail-crd/files/crds.yaml

bench: build ## Measure the cost, time and memory of offline plans, and replay a day
	go run ./test/bench
	go run ./test/bench/shapes
	if command -v prometheus >/dev/null; then go run ./test/bench/rightsize; fi
	mkdir -p .local && bin/dovetail catalog -o json >.local/catalog.json
	go test -p 1 -run '^$$' -bench . ./core/internal/provision ./core/internal/disruption ./core/internal/cluster
	bin/dovetail replay -f test/bench/stories/day.json

bench-live: build tools bin/local ## Run SCENARIO=FILE on a local cluster [STORY=launch|shrink|roll|replay BOOT_SPREAD=45s SEAT_PODS=false SEED=N DOVETAIL_BINARY=FILE]
	@bin/local bench --scenario="$(SCENARIO)" --story="$(STORY)" --boot-spread="$(BOOT_SPREAD)" --seat-pods="$(SEAT_PODS)" --seed="$(SEED)"

scale: build tools ## Launch a large fleet under EC2's throttling [NODES=1000 FAULTS=true]
	DOVETAIL_NODES="$(NODES)" DOVETAIL_FAULTS="$(FAULTS)" go test -v -count 1 -timeout 60m ./test/e2e -ginkgo.v -ginkgo.label-filter scale

load: build tools bin/local ## Measure the controller's CPU, memory and calls at a tenth of NODES, and at NODES [NODES=1000]
	@bin/local load --nodes="$$(( $(NODES) / 10 ))"
	@bin/local load --nodes="$(NODES)"

differential: tools ## Have kube-scheduler judge the plans for 200 generated clusters
	DOVETAIL_SEEDS=200 go test -timeout 60m ./core/internal/proof/differential/

tools: ## Fetch etcd, the Kubernetes control plane, kubectl and Helm into .tools/bin
	@hack/tools.sh control-plane
	@hack/tools.sh helm

bin/local bin/release:
	@go build -o $@ ./test/cmd/$(@F)
