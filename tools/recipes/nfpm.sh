# The program that writes the .deb.
TAKES='1 minute'

build() {
	GO_BINARY=$(go -C "$ROOT" env GOROOT)/bin/go GOBIN=$OUT/bin CGO_ENABLED=0 \
		go install -v github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
}
