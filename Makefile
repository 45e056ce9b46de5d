# `make help` lists the targets. docs/testing.md explains them.

GO      := $(CURDIR)/tools/go
NEED    := $(CURDIR)/tools/need
PROVIDE := $(CURDIR)/tools/provide
SUITE   := $(CURDIR)/tools/suite

MODULE  := github.com/bellglass/bellglass
VERSION ?= $(shell tools/version)
LDFLAGS  = -X $(MODULE)/internal/version.Version=$(VERSION)

SHIM  := bin/containerd-shim-bellglass-v1
CLI   := bin/bellglass
PROBE := bin/bellglass-probe
GUEST := .tools/bin/guest

# What `make test` runs, in order. Files in mk/ add to it.
TESTS := test-unit test-e2e

.DEFAULT_GOAL := build
.NOTPARALLEL:
# Go knows best what is out of date, so the programs are phony too.
.PHONY: build $(SHIM) $(CLI) $(PROBE) $(GUEST) build-arm64 cgo-packages root stack testbed tools \
	demo test test-unit test-e2e bench lint clean help

-include $(sort $(wildcard mk/*.mk))

build: $(SHIM) $(CLI) $(PROBE) ## Build the shim, the CLI and the probe into bin/

$(SHIM) $(PROBE):
	CGO_ENABLED=0 $(GO) build -ldflags '$(LDFLAGS)' -o $@ ./cmd/$(@F)

$(CLI): cgo-packages
	CGO_ENABLED=1 $(GO) build -ldflags '$(LDFLAGS)' -o $@ ./cmd/$(@F)

$(GUEST):
	CGO_ENABLED=0 $(GO) build -o $@ ./test/harness/cmd/guest

build-arm64: ## Check that the static programs compile for arm64
	CGO_ENABLED=0 GOARCH=arm64 $(GO) build ./cmd/$(notdir $(SHIM)) ./cmd/$(notdir $(PROBE))

cgo-packages:
	@$(NEED) gcc:gcc libc6-dev pkg-config:pkg-config libseccomp-dev

root:
	@[ "$$(id -u)" = 0 ] || { echo "this starts containers: run 'sudo make $(MAKECMDGOALS)'" >&2; exit 1; }

# The least that a private containerd needs to run the busybox image.
stack: $(PROBE) $(GUEST)
	@$(NEED) runc:runc iptables:iptables containernetworking-plugins:/opt/cni/bin/bridge util-linux:nsenter
	@$(PROVIDE) gvisor containerd busybox

testbed: stack ## Build .tools/bin/testbed, a private containerd for work by hand
	CGO_ENABLED=0 $(GO) build -o .tools/bin/testbed ./test/harness/cmd/testbed

tools: stack ## Build the pinned runsc, containerd, nerdctl and test images into .tools/
	@$(PROVIDE) debian

demo: root stack $(SHIM) ## Run one probe under runc and under bellglass (root)
	@CGO_ENABLED=0 $(GO) build -o .tools/bin/demo ./test/demo
	@.tools/bin/demo

# kube-tools comes first: it is the one thing that a machine may have to bring.
# The virtual machine and the slowest build use the time that other suites wait.
test: root kube-tools vm-parts ## Run every test (root)
	tools/beside 'test/vm/boot && nice $(PROVIDE) older-containerd' $(MAKE) $(filter-out test-versions,$(TESTS))
	$(MAKE) test-versions

test-unit: cgo-packages ## Run the unit tests
	$(GO) test ./...

test-e2e: root build tools ## Run the end-to-end tests (root); RUN=regexp picks some
	@$(PROVIDE) opa
	$(SUITE) test/harness
	$(SUITE) test/e2e -test.parallel 3 -test.run '$(RUN)'

bench: root tools $(SHIM) ## Compare speed and memory with runc and gVisor's shim (root)
	@$(PROVIDE) gvisor-shim
	@CGO_ENABLED=0 $(GO) build -o .tools/bin/bench ./test/bench
	@.tools/bin/bench $(BENCHFLAGS)

lint: cgo-packages ## Run gofmt, go vet and golangci-lint
	@$(PROVIDE) golangci-lint
	tools/lint

clean: ## Remove bin/, dist/ and .tools/; the cache of built tools stays
	rm -rf bin dist .tools

help: ## List these targets
	@sed -nE 's/^([a-z0-9-]+):.*## (.*)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 14
