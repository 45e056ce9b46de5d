# The four programs, and the files that are generated from the source.

LDFLAGS = -X github.com/bellglass/bellglass/internal/version.Version=$(VERSION)

SHIM  := bin/containerd-shim-bellglass-v1
CLI   := bin/bellglass
PROBE := bin/bellglass-probe
INIT  := bin/bellglass-init
# Linked statically, it runs on any machine, whatever its C library.
STATIC_CLI := bin/static/bellglass

# The CLI links libseccomp.
CGO_PACKAGES := gcc:gcc libc6-dev:/usr/include/stdlib.h pkg-config:pkg-config libseccomp-dev:/usr/include/seccomp.h

# Go knows best what is out of date, so the programs are phony too.
.PHONY: build $(SHIM) $(CLI) $(PROBE) $(INIT) $(STATIC_CLI) setup has-cgo build-arm64 cli-reference manifests

build: has-cgo $(SHIM) $(CLI) $(PROBE) $(INIT) ## Build the four programs into bin/

setup: ## Install the system packages that `make build` and `make check` need (root)
	@$(NEED) $(CGO_PACKAGES)

has-cgo:
	@$(NEED) --check $(CGO_PACKAGES)

# gRPC's tracing brings in templates, for which the linker keeps every method: a sixth of the shim.
$(SHIM) $(PROBE):
	CGO_ENABLED=0 $(GO) build -tags grpcnotrace -ldflags '$(LDFLAGS)' -o $@ ./cmd/$(@F)

$(INIT):
	CGO_ENABLED=0 $(GO) build -ldflags '$(LDFLAGS) -s' -o $@ ./cmd/$(@F)

$(CLI): has-cgo
	CGO_ENABLED=1 $(GO) build -ldflags '$(LDFLAGS)' -o $@ ./cmd/$(@F)

$(STATIC_CLI): has-cgo
	CGO_ENABLED=1 $(GO) build -tags netgo,osusergo -ldflags '$(LDFLAGS) -s -linkmode external -extldflags -static' -o $@ ./cmd/$(@F)

# These are never run, so they go without what is slowest to compile.
ARM64_BUILD := GOARCH=arm64 $(GO) build -gcflags 'all=-N -l -dwarf=false' -ldflags -s -o .tools/arm64/bin/
# Go's cache keeps what pkg-config said, which may name another checkout. CGO_LDFLAGS is part of its key.
ARM64_SECCOMP := PKG_CONFIG_LIBDIR=$(CURDIR)/.tools/arm64/lib/pkgconfig CGO_LDFLAGS=-L$(CURDIR)/.tools/arm64/lib

build-arm64: has-cgo ## Check that the four programs compile and link for arm64
	@$(NEED) gcc-aarch64-linux-gnu:aarch64-linux-gnu-gcc libc6-dev-arm64-cross:/usr/include/aarch64-linux-gnu/bits
	@$(PROVIDE) libseccomp-arm64
	CGO_ENABLED=0 $(ARM64_BUILD) $(addprefix ./cmd/,$(notdir $(SHIM) $(PROBE) $(INIT)))
	CGO_ENABLED=1 CC=aarch64-linux-gnu-gcc $(ARM64_SECCOMP) $(ARM64_BUILD) ./cmd/bellglass

cli-reference: has-cgo ## Regenerate docs/cli.md from the commands' help
	$(GO) run ./cmd/bellglass/internal/manual docs/cli.md

manifests: helm ## Regenerate deploy/manifests from the chart
	$(WITH_HELM) deploy/render deploy/manifests
