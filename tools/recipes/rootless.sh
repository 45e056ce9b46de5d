# RootlessKit, and the script with which nerdctl's users start containerd in it.
PINS=(containerd/go.mod)
TAKES='30 seconds'

build() {
	local module=$ROOT/tools/containerd nerdctl=github.com/containerd/nerdctl/v2 kit=github.com/rootless-containers/rootlesskit/v3
	go -C "$module" mod download $nerdctl
	install -D "$(go -C "$module" list -m -f '{{.Dir}}' $nerdctl)/extras/rootless/containerd-rootless.sh" "$OUT/bin/containerd-rootless.sh"
	GO_BINARY=$(go -C "$ROOT" env GOROOT)/bin/go GOBIN=$OUT/bin CGO_ENABLED=0 \
		go install -v -tags no_gvisortapvsock "$kit/cmd/rootlesskit@$(go -C "$module" list -m -f '{{.Version}}' $kit)"
}
