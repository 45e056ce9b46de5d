TESTS += test-soak

SEED ?= 1
RACE_SHIM := .tools/race/$(notdir $(SHIM))

.PHONY: $(RACE_SHIM) soak test-soak

$(RACE_SHIM): cgo-packages
	CGO_ENABLED=1 $(GO) build -race -ldflags '$(LDFLAGS)' -o $@ ./cmd/$(@F)

soak: root stack $(SHIM) ## Run thousands of calls, random faults and hostile work (root); SEED=n varies them
	$(SUITE) test/soak -test.timeout 90m -test.parallel 2 -test.run '$(RUN)' -seed $(SEED)

test-soak: root stack $(RACE_SHIM) ## Run a short soak, with the shim under the race detector (root)
	$(SUITE) test/soak -test.parallel 2 -test.run '$(RUN)' -seed $(SEED) -calls 60 -strikes 3 -shim-dir $(CURDIR)/$(dir $(RACE_SHIM))
