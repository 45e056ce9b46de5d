# One layer for each script in test/images/testdata/layouts: what it changes when
# it runs as root on the Debian image and its toolchains, like a Dockerfile's RUN.
LAYOUTS=$ROOT/test/images/testdata/layouts
PINS=(recipes/debian.sh recipes/toolchains.sh "$LAYOUTS"/*.sh)
TAKES='1 minute'

# bake NAME LOWER runs in a mount namespace of its own.
bake() {
	mkdir -p "layers/$1" "layers/$1.work" root
	mount -t overlay -o "lowerdir=$2,upperdir=layers/$1,workdir=layers/$1.work" overlay root
	mount -t proc proc root/proc
	mount --rbind /dev root/dev
	env -i HOME=/root PATH=/usr/local/go/bin:/usr/local/bin:/usr/sbin:/usr/bin \
		chroot root bash -euxo pipefail -c "$(<"$LAYOUTS/$1.sh")"
	umount --lazy root
	rm -rf "layers/$1/tmp"
	# A script removes nothing of the base, whose whiteouts only overlayfs can read.
	find "layers/$1" -type c -delete
	tar -C "layers/$1" --numeric-owner -cf "$OUT/layouts/$1.tar" .
}

bake_all() {
	local script name
	mount -t proc proc /proc
	mount -t tmpfs -o mode=755,size=3g tmpfs layers
	bake packages base
	for script in "$LAYOUTS"/*.sh; do
		name=$(basename "$script" .sh)
		[[ $name == packages ]] || bake "$name" layers/packages:base
	done
}

build() {
	((EUID == 0)) || die "building layers needs root: run this with sudo"
	umask 022
	"$ROOT/tools/provide" debian toolchains
	mkdir base layers "$OUT/layouts"
	tar -C base --numeric-owner -xf "$TOOLS/rootfs/debian.tar"
	tar -C base --numeric-owner -xf "$TOOLS/rootfs/toolchains.tar"
	LAYOUTS=$LAYOUTS OUT=$OUT unshare --mount --net --pid --fork --kill-child bash -euc "$(declare -f bake bake_all); bake_all"
}
