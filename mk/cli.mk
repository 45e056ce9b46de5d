# The first process of `bellglass start`, shipped beside the CLI.
INIT := bin/bellglass-init

TESTS += test-cli

.PHONY: $(INIT) test-cli

build: $(INIT)

$(INIT):
	CGO_ENABLED=0 $(GO) build -ldflags '$(LDFLAGS) -s' -o $@ ./cmd/$(@F)

test-cli: root build tools ## Test the CLI and the Go package against a private containerd (root); RUN=regexp picks some
	@$(NEED) python3:python3
	$(SUITE) test/cli -test.parallel 3 -test.run '$(RUN)'
	$(SUITE) sandbox
