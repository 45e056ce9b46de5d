TESTS += test-dist

# All that `bellglass install` takes from its own folder.
RELEASE       := .tools/release
RELEASE_FILES  = bin/static/bellglass $(SHIM) $(PROBE) $(INIT) .tools/bin/runsc .tools/bin/gvisor-bin

.PHONY: release install uninstall dist test-dist

release: bin/static/bellglass $(SHIM) $(PROBE) $(INIT)
	@$(PROVIDE) gvisor
	@packaging/gather $(RELEASE) $(RELEASE_FILES)

install: release ## Build everything, runsc too, and run `bellglass install` with FLAGS
	$(RELEASE)/bellglass install $(FLAGS)

uninstall: bin/static/bellglass ## Run `bellglass uninstall` with FLAGS
	bin/static/bellglass uninstall $(FLAGS)

dist: release ## Build the tarball, the .deb and their checksums into dist/
	@$(PROVIDE) nfpm
	packaging/build '$(VERSION)' $(RELEASE) dist

test-dist: root stack dist ## Install the packages, and a clone, in private namespaces (root); RUN=regexp picks some
	@$(NEED) git:git man-db:man
	$(SUITE) test/dist -test.parallel 2 -test.run '$(RUN)'

# The installer's tests have older releases of containerd judge its edits too.
.PHONY: older-containerd
test-install: older-containerd
older-containerd:
	@$(PROVIDE) older-containerd
