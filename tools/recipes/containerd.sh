# containerd, its runc shim, ctr and nerdctl.
PINS=(containerd/go.mod containerd/go.sum)
TAKES='4 minutes'

build() {
	CGO_ENABLED=0 go -C "$ROOT/tools/containerd" build -v -tags no_btrfs -o "$OUT/bin/" tool
}
