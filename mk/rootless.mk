TESTS += test-rootless

.PHONY: test-rootless

test-rootless: root stack $(SHIM) $(INIT) $(STATIC_CLI) ## Test under a rootless containerd, as an ordinary user (root); RUN=regexp picks some
	@$(NEED) slirp4netns:slirp4netns uidmap:newuidmap iproute2:ip
	@$(PROVIDE) rootless
	$(SUITE) test/rootless -test.parallel 2 -test.run '$(RUN)'
