# `make help` lists the targets. docs/testing.md explains them.

GO      := $(CURDIR)/tools/go
NEED    := $(CURDIR)/tools/need
PROVIDE := $(CURDIR)/tools/provide
SUITE   := $(CURDIR)/tools/suite

VERSION ?= $(shell tools/version)

.DEFAULT_GOAL := build
.NOTPARALLEL:

include mk/build.mk mk/test.mk mk/release.mk

.PHONY: clean help

clean: ## Remove bin/, dist/ and .tools/; the cache of built tools stays
	rm -rf bin dist .tools

help: ## List these targets
	@sed -nE 's/^([a-z0-9-]+):.*## (.*)/\1\t\2/p' $(MAKEFILE_LIST) | expand -t 18
