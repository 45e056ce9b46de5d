# The root filesystem of an image with a coding agent's usual tools.
PACKAGES=(debootstrap:debootstrap debian-archive-keyring)
TAKES='3 minutes'

build() {
	((EUID == 0)) || die "debootstrap needs root: run this with sudo"
	umask 022
	mkdir -p "$OUT/rootfs"
	# In namespaces of its own, so that an interrupted build leaves no mount.
	unshare --mount --pid --fork --kill-child bash -euc '
		mount -t proc proc /proc
		mkdir root
		mount -t tmpfs -o mode=755,size=3g tmpfs root
		debootstrap --variant=minbase bookworm root
		DEBIAN_FRONTEND=noninteractive chroot root sh -ec "
			apt-get update
			apt-get install -y --no-install-recommends ca-certificates curl gcc git libc6-dev make \
				musl-tools nodejs npm procps python3 python3-dev python3-numpy python3-pip \
				python3-pytest python3-setuptools python3-venv python3-wheel
			apt-get clean"
		rm -rf root/var/lib/apt/lists/* root/usr/share/{doc,info,locale,man} root/dev/* root/etc/{hostname,resolv.conf}
		tar -C root --numeric-owner --one-file-system -cf "$0" .
	' "$OUT/rootfs/debian.tar"
}
