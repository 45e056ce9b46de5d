# Kubernetes' conformance tests for a container runtime.
TAKES='1 minute'

build() {
	local module=sigs.k8s.io/cri-tools@v1.37.0 source
	go mod download "$module"
	source=$(go env GOMODCACHE)/$module
	# With the flags of older-containerd.sh, to share what that has compiled.
	CGO_ENABLED=0 go -C "$source" test -c -mod readonly -vet off \
		-gcflags 'all=-N -l -dwarf=false' -ldflags -s -o "$OUT/bin/critest" ./cmd/critest
}
