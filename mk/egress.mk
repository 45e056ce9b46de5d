TESTS += test-egress

# How long `make fuzz-egress` runs each target.
FUZZTIME ?= 30s

.PHONY: test-egress fuzz-egress bench-egress .tools/bin/get

test-rootless: .tools/bin/get

.tools/bin/get:
	CGO_ENABLED=0 $(GO) build -o $@ ./test/egress/get

test-egress: root $(SHIM) tools kube-tools ## Test egress against mock servers in private namespaces (root); RUN=regexp picks some
	@$(NEED) iproute2:ip git:git
	$(SUITE) test/egress -test.parallel 3 -test.run '$(RUN)'

fuzz-egress: ## Fuzz each parser that reads a sandbox's network bytes
	@for package in ./shim/internal/gateway ./shim/internal/egress; do \
		targets=$$($(GO) test -list '^Fuzz' $$package) || exit; \
		for target in $$(echo "$$targets" | grep '^Fuzz'); do \
			$(GO) test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$package || exit; \
		done; \
	done

bench-egress: root stack $(SHIM) ## Compare egress with gVisor on an open network (root)
	@$(NEED) iproute2:ip
	@CGO_ENABLED=0 $(GO) build -o .tools/bin/bench-egress ./test/egress/bench
	@.tools/bin/bench-egress $(BENCHFLAGS)
