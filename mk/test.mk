# Checks, suites and benchmarks. In a suite, RUN=regexp picks some of the tests.

# What `make test` runs, in order, beside the virtual machine's tests.
# test-critest is left out for its time: it runs each of its tests twice. So is test-fleet,
# whose controller takes minutes to build.
TESTS := test-unit test-agents test-docker test-kube test-egress test-soak test-rootless test-dist test-images test-install test-cli test-e2e

FUZZTIME ?= 30s
SEED     ?= 1

RACE_SHIM     := .tools/race/$(notdir $(SHIM))
KUBE_PROGRAMS := etcd helm kubectl kubelet kube-apiserver kube-controller-manager kube-scheduler

# $(call helper,FOLDER) builds a program that the tests use into .tools/bin.
helper = CGO_ENABLED=0 $(GO) build -o .tools/bin/ ./$(1)

.PHONY: check lint lint-scripts check-api fuzz root stack node-stack kube-tools docker-tools vm-parts $(RACE_SHIM) \
	testbed tools demo test $(TESTS) test-versions test-vm test-critest test-fleet soak bench bench-egress

# Checks that need no root.

check: lint test-unit ## Lint, and run the unit tests under the race detector

lint: has-cgo ## Run gofmt and golangci-lint, which includes go vet and the order of imports
	@$(PROVIDE) golangci-lint
	tools/lint

# Root runs them without the right to mount, so that none comes to need it. The
# race detector would otherwise sleep for a second at the end of each program.
test-unit: has-cgo
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(if $(filter 0,$(shell id -u)),setpriv --bounding-set=-sys_admin) $(GO) test -race ./...

lint-scripts: ## Lint the shell scripts, the workflows, the Python and the JavaScript
	@$(NEED) shellcheck:shellcheck
	@$(PROVIDE) actionlint linters
	tools/lint-scripts

check-api: ## Check that package sandbox still has all of its released API
	$(GO) run ./tools/api -released tools/api/sandbox.txt ./sandbox

fuzz: has-cgo ## Run every fuzzer for FUZZTIME; RUN=regexp picks some
	tools/fuzz '$(FUZZTIME)' '$(RUN)'

# What the suites stand on. A target that needs root installs what it lacks.

root:
	@[ "$$(id -u)" = 0 ] || { echo "this starts containers: run 'sudo make $(MAKECMDGOALS)'" >&2; exit 1; }
	@$(NEED) $(CGO_PACKAGES)

# The least that a private containerd needs to run the busybox image.
stack: $(PROBE)
	$(call helper,test/harness/cmd/guest)
	@$(NEED) runc:runc iptables:iptables containernetworking-plugins:/opt/cni/bin/bridge util-linux:nsenter iproute2:ip
	@$(PROVIDE) gvisor containerd busybox

# What test/cluster needs for a node.
node-stack: stack $(SHIM)
	$(call helper,test/cluster/cmd/witness)

vm-parts: root stack $(SHIM) $(INIT) $(STATIC_CLI)
	@$(NEED) qemu-system-x86:qemu-system-x86_64 e2fsprogs:mke2fs
	@$(PROVIDE) vm rootless

$(RACE_SHIM): has-cgo
	CGO_ENABLED=1 $(GO) build -race -ldflags '$(LDFLAGS)' -o $@ ./cmd/$(@F)

kube-tools: ## Fetch Kubernetes, etcd and Helm into .tools/, unless they are on PATH
	@for program in $(KUBE_PROGRAMS); do \
		command -v $$program >/dev/null || exec $(PROVIDE) kubernetes; \
	done

docker-tools:
	@$(NEED) tini:tini-static
	@$(PROVIDE) docker

tools: stack ## Build the pinned runsc, containerd, nerdctl and test images into .tools/
	@$(PROVIDE) debian

testbed: stack ## Build .tools/bin/testbed, a private containerd for work by hand
	$(call helper,test/harness/cmd/testbed)

demo: root stack $(SHIM) ## Run one probe under runc and under bellglass (root)
	@$(call helper,test/demo)
	@.tools/bin/demo

# The suites.

# kube-tools comes first: it is the one thing that a machine may have to bring.
# The virtual machine and the slowest build use the time that other suites wait.
test: root kube-tools vm-parts ## Run every test (root)
	tools/beside 'test/vm/boot && nice $(PROVIDE) older-containerd' $(MAKE) $(TESTS)
	$(MAKE) test-versions

test-e2e: root build tools ## Test the shim under ctr and nerdctl (root)
	@$(NEED) tini:tini-static
	@$(PROVIDE) opa
	$(SUITE) test/harness
	$(SUITE) test/e2e -test.parallel 3 -test.run '$(RUN)'

test-cli: root build tools ## Test the CLI and the Go package against a private containerd (root)
	@$(NEED) python3:python3
	$(SUITE) test/cli -test.parallel 3 -test.run '$(RUN)'
	$(SUITE) sandbox

test-agents: root build tools ## Drive the MCP and E2B servers with their real clients (root)
	@$(NEED) openssl:openssl
	@$(PROVIDE) agent-clients plots
	$(SUITE) test/agents -test.parallel 3 -test.run '$(RUN)'

test-dist: root stack dist ## Install the packages, and a clone, in private namespaces (root)
	@$(NEED) git:git man-db:man
	$(SUITE) test/dist -test.parallel 2 -test.run '$(RUN)'

test-docker: root build stack docker-tools ## Test under two releases of Docker Engine, with either image store (root)
	@$(NEED) python3-docker
	$(SUITE) test/docker -test.parallel 3 -test.run '$(RUN)'

test-egress: root build tools kube-tools ## Test egress against mock servers in private namespaces (root)
	@$(NEED) git:git
	$(SUITE) test/egress -test.parallel 3 -test.run '$(RUN)'

test-images: root build tools ## Do everyday work in the layouts of much-used images (root)
	@$(NEED) tini:tini
	@$(PROVIDE) toolchains layouts
	$(SUITE) test/images -test.parallel 3 -test.run '$(RUN)'

# Older releases of containerd judge the installer's edits too.
test-install: root stack $(SHIM) $(STATIC_CLI) ## Test the installer in private namespaces (root)
	@$(PROVIDE) older-containerd
	$(SUITE) test/install -test.parallel 3 -test.run '$(RUN)'

test-kube: root node-stack kube-tools programs mkimage ## Install the chart on a real one-node cluster and test it (root)
	@$(NEED) python3:python3
	$(MKIMAGE) -name bellglass.test/installer:1 -out .tools/installer-image.tar $(PROGRAMS)/*
	$(SUITE) test/kube -test.parallel 6 -test.run '$(RUN)'

test-rootless: root stack $(SHIM) $(INIT) $(STATIC_CLI) ## Test under a rootless containerd, as an ordinary user (root)
	$(call helper,test/egress/get)
	@$(NEED) slirp4netns:slirp4netns uidmap:newuidmap
	@$(PROVIDE) rootless
	$(SUITE) test/rootless -test.parallel 2 -test.run '$(RUN)'

test-soak: root build tools $(RACE_SHIM) ## Run a short soak, with the shim under the race detector (root)
	$(SUITE) test/soak -test.parallel 2 -test.run '$(RUN)' -seed $(SEED) -calls 60 -strikes 3 -disk 1024 -hogs 10 -shim-dir $(CURDIR)/$(dir $(RACE_SHIM))

test-versions: root node-stack kube-tools $(STATIC_CLI) ## Run a container and a pod under each supported containerd (root)
	@$(PROVIDE) older-containerd
	$(SUITE) test/versions -test.run '$(RUN)'

test-vm: vm-parts ## Test cgroup v2, systemd and rootless limits in a virtual machine (root)
	test/vm/boot -test.run '$(RUN)'

test-critest: root node-stack ## Run Kubernetes' conformance tests for runtimes against the handler (root)
	@$(PROVIDE) critest
	$(SUITE) test/critest -test.parallel 10 -test.run '$(RUN)'

test-fleet: root node-stack kube-tools programs mkimage ## Run agent-sandbox's controller, and a Service, on the chart (root)
	@$(PROVIDE) agent-sandbox kube-proxy
	$(MKIMAGE) -name bellglass.test/installer:1 -out .tools/installer-image.tar $(PROGRAMS)/*
	$(SUITE) test/fleet -test.run '$(RUN)'

# Long runs, for a quiet machine.

soak: root build tools ## Run thousands of calls, random faults and hostile work (root); SEED=n varies them
	$(SUITE) test/soak -test.timeout 90m -test.parallel 2 -test.run '$(RUN)' -seed $(SEED)

bench: root build tools docker-tools ## Compare speed and memory with runc and gVisor's shim (root)
	@$(PROVIDE) gvisor-shim agent-clients
	@$(call helper,test/bench)
	@.tools/bin/bench $(BENCHFLAGS)

bench-egress: root stack $(SHIM) ## Compare egress with gVisor on an open network (root)
	@CGO_ENABLED=0 $(GO) build -o .tools/bin/bench-egress ./test/egress/bench
	@.tools/bin/bench-egress $(BENCHFLAGS)
