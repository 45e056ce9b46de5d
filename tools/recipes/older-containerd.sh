# The daemons of the older containerd releases that the shim serves.
TAKES='3 minutes'

# daemon RELEASE MODULE builds with the module's own pins. The releases share
# few packages, and unoptimised they compile much sooner.
daemon() {
	go mod download "$2"
	CGO_ENABLED=0 go -C "$(go env GOMODCACHE)/$2" build -v -mod readonly -tags no_btrfs,no_aufs,no_zfs,no_devmapper \
		-gcflags 'all=-N -l -dwarf=false' -ldflags -s -o "$OUT/containerd-$1/" ./cmd/containerd
}

build() {
	daemon 1.7 github.com/containerd/containerd@v1.7.32
	daemon 2.0 github.com/containerd/containerd/v2@v2.0.14
	daemon 2.3 github.com/containerd/containerd/v2@v2.3.8
}
