# The checker of GitHub's workflows.
TAKES='30 seconds'

build() {
	GO_BINARY=$(go -C "$ROOT" env GOROOT)/bin/go GOBIN=$OUT/bin CGO_ENABLED=0 \
		go install -v github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
}
