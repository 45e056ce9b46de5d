# The linter.
TAKES='10 seconds, or 3 minutes without micromamba'

build() {
	ready_or_built golangci-lint 2.12.2 github.com/golangci/golangci-lint/v2/cmd/golangci-lint
}
