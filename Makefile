GO ?= go
GOLANGCI_VERSION := 2.15.0
APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
# Without RELEASE, the binary takes its release from Go's build information.
RELEASE ?=
# `make dist` builds RELEASE, or else this one, into DIST.
DIST_RELEASE := $(strip $(file <internal/release/VERSION))
DIST ?= dist
# Extra arguments for `go test`, such as TESTFLAGS='-run Demo -v'.
TESTFLAGS ?=
BENCH ?= .
# How long `make fuzz` gives each target, and how long `make soak` runs. SEED repeats a soak's schedule.
FUZZTIME ?= 30s
SOAKTIME ?= 20m
SEED ?=
# How many gateways `make kills` kills, and how many short connections it makes.
KILLS ?= 10000
CONNECTIONS ?= 100000

CC := $(shell $(GO) env CC)
compiles = $(shell $(CC) -E $(addprefix -include ,$(1)) -x c /dev/null >/dev/null 2>&1 && echo yes)
CGO := $(if $(filter 1,$(shell $(GO) env CGO_ENABLED)),$(call compiles,stdlib.h))
TAGS := $(if $(CGO),$(if $(call compiles,infiniband/verbs.h rdma/rdma_cma.h),rc))
RACE := $(if $(CGO),-race)
export CGO_ENABLED := $(if $(CGO),1,0)
# By default the race detector has each package's tests sleep for a second when they end.
export GORACE ?= atexit_sleep_ms=0

LDFLAGS := $(if $(RELEASE),-X github.com/seamgate/seamgate/internal/release.stamped=$(RELEASE))
TOOLS := $(CURDIR)/bin/tools-$(GOLANGCI_VERSION)
GOLANGCI = $(if $(filter $(GOLANGCI_VERSION),$(shell golangci-lint version --short 2>/dev/null)),golangci-lint,$(TOOLS)/golangci-lint)
APIDIFF := $(CURDIR)/bin/apidiff-$(APIDIFF_VERSION)/apidiff

TEST_PACKAGES := redis-server redis-tools iproute2 nftables nbdkit fio etcd-server etcd-client postgresql spin prometheus systemd shellcheck haproxy
LIB_PACKAGES := clang clang-format clang-tidy libclang-rt-dev g++ pkg-config
LAB_PACKAGES := qemu-system-x86 busybox-static cpio kmod xz-utils rdma-core ibverbs-providers libibverbs-dev \
	librdmacm-dev ibverbs-utils rdmacm-utils perftest libfabric-bin

.PHONY: build dist test test-long test-rc lint lint-api bench bench-rc bench-peers fuzz soak kills deps packages linter apidiff clean

build:
	$(GO) build -tags '$(TAGS)' -ldflags '$(LDFLAGS)' -o bin/seamgate ./cmd/seamgate

dist:
	GO='$(GO)' deploy/dist '$(or $(RELEASE),$(DIST_RELEASE))' '$(DIST)'

# A test's name alone decides which of these two runs it.
LONG := TestLong_
long_packages = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func $(LONG)' .)))

# Most tests wait for the product's timers, so more run at once than there are cores.
test:
	$(GO) test -tags '$(TAGS)' $(RACE) -parallel $$((2 * $$(nproc))) -skip '^$(LONG)' -timeout 20m $(TESTFLAGS) ./...
	$(GO) test -run AllocatesNothing ./gateway/internal/relay

test-long:
	$(GO) test -tags '$(TAGS)' $(RACE) -run '^$(LONG)' -timeout 30m $(TESTFLAGS) $(long_packages)
	$(GO) test -run AllocatesNothing ./e2e

# The tests build their programs themselves, which Go's test cache cannot see.
test-rc:
	$(GO) test -tags lab -count 1 -timeout 20m $(TESTFLAGS) ./e2e/rc

lint: linter lint-api lint-lib
	CGO_ENABLED=0 $(GO) build ./...
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 $(GO) build ./...
	CGO_ENABLED=0 $(GO) vet -tags rc,lab ./...
	$(GO) build -tags '$(TAGS)' ./...
	$(GO) vet -tags '$(TAGS) lab' ./...
	$(GOLANGCI) run --build-tags '$(TAGS),lab' ./...
	cd e2e/peers && $(GO) vet ./... && $(GOLANGCI) run ./...
	shellcheck .ci/* deploy/dist deploy/seamgate-roll deploy/debian/p* e2e/deploy/testdata/*.sh

# fabric/rc has other files with the tag rc than without it.
lint-api: apidiff
	GO='$(GO)' .ci/check-api '$(APIDIFF)'
	$(if $(TAGS),GO='$(GO)' .ci/check-api '$(APIDIFF)' '$(TAGS)')

# One package at a time and no race detector: benchmarks must not disturb each other.
bench:
	$(GO) test -tags '$(TAGS)' -p 1 -run '^$$' -bench '$(BENCH)' -timeout 60m $(TESTFLAGS) ./e2e/...

# Go fuzzes one target at a time. A failure leaves its input in the package's testdata, and the rest still run.
# By default Go spends up to a minute on minimising each new input, which can be the whole run.
fuzz:
	@failed=; for found in $$(grep -rEo --include='*_test.go' '^func Fuzz\w+' . | sed 's/func //' | sort); do \
		echo "== $$found"; \
		$(GO) test -tags '$(TAGS)' -run '^$$' -fuzz "^$${found#*:}\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 200x $(TESTFLAGS) "$${found%/*}" || failed="$$failed $$found"; \
	done; [ -z "$$failed" ] || { echo "failed:$$failed"; exit 1; }
	$(MAKE) fuzz-lib

# `make test-long` runs a minute of this. Every wait in it has a limit of its own.
soak:
	CI=true SEAMGATE_SOAK='$(SOAKTIME)' SEAMGATE_SEED='$(SEED)' $(GO) test -count 1 -v -run '^$(LONG)Soak' -timeout 0 $(TESTFLAGS) ./e2e

# `make test-long` runs a small part of this. SEED repeats its schedule too.
kills:
	SEAMGATE_KILLS='$(KILLS)' SEAMGATE_CONNECTIONS='$(CONNECTIONS)' SEAMGATE_SEED='$(SEED)' $(GO) test -count 1 -v -run '^$(LONG)(KillsAt|ShortConnections)' -timeout 0 $(TESTFLAGS) ./e2e/keeper

# docs/performance.md lists the programs that it needs; a row whose peer is missing skips.
bench-peers:
	$(GO) test -C e2e/peers -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 60m -v $(TESTFLAGS)

bench-rc:
	$(GO) test -tags lab -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 30m $(TESTFLAGS) ./e2e/rc

deps: linter apidiff packages

packages:
	.ci/install-packages $(TEST_PACKAGES) $(LIB_PACKAGES) $(LAB_PACKAGES)

linter:
	@command -v '$(GOLANGCI)' >/dev/null || \
		GOBIN='$(TOOLS)' $(GO) install -ldflags '-s -w' github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)

apidiff:
	@[ -x '$(APIDIFF)' ] || \
		GOBIN='$(dir $(APIDIFF))' $(GO) install -ldflags '-s -w' golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

clean:
	rm -rf bin dist

include libseamgate/lib.mk
