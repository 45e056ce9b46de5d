# Installing, packaging and releasing. .github/workflows/release.yml only calls these.

# The installer's image, by its full name in your registry.
IMAGE ?= localhost/bellglass:$(subst +,-,$(VERSION))

# All that `bellglass install` takes from its own folder.
PROGRAMS := .tools/release
# The files of a release, from every architecture.
RELEASE := dist/release

STEM       = $(VERSION:v%=%)_linux_$(shell $(GO) env GOARCH)
MKIMAGE   := .tools/bin/mkimage
WITH_HELM := PATH="$$PATH:$(CURDIR)/.tools/kubernetes/bin"

.PHONY: programs mkimage helm install uninstall dist image push-image release-arch release push-release

programs: $(STATIC_CLI) $(SHIM) $(PROBE) $(INIT)
	@$(PROVIDE) gvisor
	@packaging/gather $(PROGRAMS) $^ .tools/bin/runsc .tools/bin/gvisor-bin

mkimage:
	CGO_ENABLED=0 $(GO) build -o $(MKIMAGE) ./deploy/mkimage

helm:
	@command -v helm >/dev/null || $(PROVIDE) kubernetes

install: setup programs ## Build everything, runsc too, and run `bellglass install` with FLAGS
	$(PROGRAMS)/bellglass install $(FLAGS)

uninstall: $(STATIC_CLI) ## Run `bellglass uninstall` with FLAGS
	$(STATIC_CLI) uninstall $(FLAGS)

dist: programs ## Build the tarball, the .deb and their checksums into dist/
	@$(PROVIDE) nfpm
	packaging/build '$(VERSION)' $(PROGRAMS) dist

image: programs mkimage ## Build the installer's image as dist/bellglass-image.tar
	$(MKIMAGE) -name '$(IMAGE)' -out dist/bellglass-image.tar $(PROGRAMS)/*

push-image: programs mkimage ## Build the installer's image and push it as IMAGE=registry/name:tag
	$(MKIMAGE) -name '$(IMAGE)' -push $(PROGRAMS)/*

release-arch: dist image ## Put this architecture's packages, image and SBOM in dist/release/
	@$(PROVIDE) syft
	rm -rf $(RELEASE) && mkdir -p $(RELEASE)
	cp dist/bellglass_$(STEM).tar.gz dist/bellglass_$(STEM).deb $(RELEASE)
	cp dist/bellglass-image.tar $(RELEASE)/bellglass-image_$(STEM).tar
	packaging/sbom '$(VERSION)' $(PROGRAMS) $(RELEASE)/bellglass_$(STEM).spdx.json

release: helm ## Add the chart, set to use IMAGE, and SHA256SUMS to what release-arch has made
	$(WITH_HELM) packaging/chart '$(VERSION)' '$(IMAGE)' $(RELEASE)
	cd $(RELEASE) && sha256sum bellglass* | tee SHA256SUMS

push-release: mkimage ## Push the images in dist/release/ as one IMAGE for all their architectures
	$(MKIMAGE) -name '$(IMAGE)' -join $(RELEASE)/bellglass-image_*.tar
