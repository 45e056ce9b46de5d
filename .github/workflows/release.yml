# A tag such as v1.2.3 becomes a draft release. CONTRIBUTING.md has the steps.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

env:
  VERSION: ${{ github.ref_name }}

jobs:
  # The CLI links C libraries, so each architecture builds on its own kind of machine.
  build:
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version-file: go.mod, cache: false }
      - run: sudo make setup
      - run: make check-api release-arch IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}:${VERSION//+/-}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist/release/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version-file: go.mod, cache: false }
      - uses: actions/download-artifact@v4
        with: { path: dist/release, merge-multiple: true }
      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - run: make release push-release IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}:${VERSION//+/-}"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$VERSION" --draft --verify-tag --notes "CHANGELOG.md lists what has changed." dist/release/*
