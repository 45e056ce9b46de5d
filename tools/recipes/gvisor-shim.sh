# gVisor's own shim, the benchmark's peer.
PINS=(gvisor-shim/go.mod gvisor-shim/go.sum gvisor-shim/main.go)
TAKES='1 minute'

build() {
	CGO_ENABLED=0 go -C "$ROOT/tools/gvisor-shim" build -v -o "$OUT/bin/containerd-shim-runsc-v1" .
}
