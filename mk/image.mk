# The installer's image. IMAGE is its full name in your registry.
IMAGE ?= localhost/bellglass:$(subst +,-,$(VERSION))

# Linked statically, it runs on any machine, whatever its C library.
STATIC_CLI := bin/static/bellglass
MKIMAGE    := .tools/bin/mkimage
IMAGE_FILES = $(STATIC_CLI) $(SHIM) $(PROBE) bin/bellglass-init .tools/bin/runsc .tools/bin/gvisor-bin

.PHONY: $(STATIC_CLI) image-parts image push-image

$(STATIC_CLI): cgo-packages
	CGO_ENABLED=1 $(GO) build -tags netgo,osusergo -ldflags '$(LDFLAGS) -s -linkmode external -extldflags -static' -o $@ ./cmd/bellglass

image-parts: $(STATIC_CLI) $(SHIM) $(PROBE) bin/bellglass-init
	@$(PROVIDE) gvisor
	CGO_ENABLED=0 $(GO) build -o $(MKIMAGE) ./deploy/mkimage

image: image-parts ## Build the installer's image as dist/bellglass-image.tar
	$(MKIMAGE) -name '$(IMAGE)' -out dist/bellglass-image.tar $(IMAGE_FILES)

push-image: image-parts ## Build the installer's image and push it as IMAGE=registry/name:tag
	$(MKIMAGE) -name '$(IMAGE)' -push $(IMAGE_FILES)
