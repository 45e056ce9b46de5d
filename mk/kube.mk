# test-critest is left out for its time: four of its tests wait a minute to fail.
TESTS += test-install test-kube test-versions

KUBE_PROGRAMS := etcd helm kubectl kubelet kube-apiserver kube-controller-manager kube-scheduler

.PHONY: node-stack test-versions test-critest kube-tools test-install test-kube manifests

kube-tools: ## Fetch Kubernetes, etcd and Helm into .tools/, unless they are on PATH
	@for program in $(KUBE_PROGRAMS); do \
		command -v $$program >/dev/null || exec $(PROVIDE) kubernetes; \
	done

test-install: root stack $(SHIM) $(STATIC_CLI) ## Test the installer in private namespaces (root); RUN=regexp picks some
	@$(NEED) iproute2:ip
	$(SUITE) test/install -test.parallel 3 -test.run '$(RUN)'

# What test/cluster needs for a node.
node-stack: stack $(SHIM)
	@$(NEED) iproute2:ip
	CGO_ENABLED=0 $(GO) build -o .tools/bin/witness ./test/cluster/cmd/witness

test-kube: root node-stack kube-tools image-parts ## Install the chart on a real one-node cluster and test it (root); RUN=regexp picks some
	@$(NEED) python3:python3
	$(MKIMAGE) -name bellglass.test/installer:1 -out .tools/installer-image.tar $(IMAGE_FILES)
	$(SUITE) test/kube -test.parallel 6 -test.run '$(RUN)'

test-versions: root node-stack kube-tools $(STATIC_CLI) ## Run a container and a pod under each supported containerd (root)
	@$(PROVIDE) older-containerd
	$(SUITE) test/versions -test.run '$(RUN)'

test-critest: root node-stack ## Run Kubernetes' conformance tests for runtimes against the handler (root)
	@$(PROVIDE) critest
	$(SUITE) test/critest -test.parallel 10 -test.run '$(RUN)'

manifests: kube-tools ## Regenerate deploy/manifests from the chart
	PATH="$$PATH:$(CURDIR)/.tools/kubernetes/bin" deploy/render deploy/manifests
