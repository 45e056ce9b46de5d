# The linter. It reads only code as new as the Go that built it, so it is built
# with the project's.
TAKES='3 minutes'

build() {
	local goroot
	goroot=$(go -C "$ROOT" env GOROOT)
	GO_BINARY=$goroot/bin/go GOBIN=$OUT/bin CGO_ENABLED=0 \
		go install -v github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
}
