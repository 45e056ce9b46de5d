# The controller of kubernetes-sigs/agent-sandbox, with its CRDs and its roles.
TAKES='3 minutes'

build() {
	local module=sigs.k8s.io/agent-sandbox@v1.0.13 source
	go mod download "$module"
	source=$(go env GOMODCACHE)/$module
	# With the flags of critest.sh, to share what that has compiled.
	CGO_ENABLED=0 go -C "$source" build -v -mod readonly \
		-gcflags 'all=-N -l -dwarf=false' -ldflags -s -o "$OUT/bin/" ./cmd/agent-sandbox-controller
	cp -r --no-preserve=mode "$source/k8s" "$OUT/agent-sandbox"
}
