TESTS += test-install test-kube

KUBE_PROGRAMS := etcd helm kubectl kubelet kube-apiserver kube-controller-manager kube-scheduler

.PHONY: kube-tools test-install test-kube manifests

kube-tools: ## Fetch Kubernetes, etcd and Helm into .tools/, unless they are on PATH
	@for program in $(KUBE_PROGRAMS); do \
		command -v $$program >/dev/null || exec $(PROVIDE) kubernetes; \
	done

test-install: root stack $(SHIM) $(STATIC_CLI) ## Test the installer in private namespaces (root); RUN=regexp picks some
	@$(NEED) iproute2:ip
	$(SUITE) test/install -test.parallel 3 -test.run '$(RUN)'

test-kube: root stack kube-tools image-parts ## Install the chart on a real one-node cluster and test it (root); RUN=regexp picks some
	@$(NEED) iproute2:ip
	$(SUITE) test/kube -test.parallel 4 -test.run '$(RUN)'

manifests: kube-tools ## Regenerate deploy/manifests from the chart
	PATH="$$PATH:$(CURDIR)/.tools/kubernetes/bin" deploy/render deploy/manifests
