# A layer for the Debian image, with Debian's matplotlib and pandas.
PINS=(recipes/debian.sh)
TAKES='30 seconds'

# unpack runs in the image. It spares the packages' scripts, and compiles only what is used.
unpack() {
	# fontTools serves PDFs alone, and would bring SciPy and a C++ compiler.
	printf 'Package: python3-fonttools\nStatus: install ok installed\nVersion: 99\nArchitecture: all\n\n' >>/var/lib/dpkg/status
	apt-get update
	apt-get install -y --no-install-recommends --download-only python3-matplotlib python3-pandas
	for package in /var/cache/apt/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -C / --keep-directory-symlink --exclude='*/pandas/tests' -x
	done
	python3 -c 'import pandas; pandas.DataFrame([1]).plot().figure.savefig("/tmp/a.png"); pandas.DataFrame([1]).to_html()'
}

build() {
	((EUID == 0)) || die "building a layer needs root: run this with sudo"
	umask 022
	"$ROOT/tools/provide" debian
	mkdir root "$OUT/rootfs"
	# In namespaces of its own, so that an interrupted build leaves no mount.
	unshare --mount --pid --fork --kill-child bash -euc '
		mount -t tmpfs -o mode=755,size=3g tmpfs root
		mkdir root/{base,upper,work,merged}
		tar -C root/base --numeric-owner -xf "$0"
		mount -t overlay -o lowerdir=root/base,upperdir=root/upper,workdir=root/work overlay root/merged
		mount --rbind /dev root/merged/dev
		cp -L /etc/resolv.conf root/merged/etc/
		HOME=/tmp chroot root/merged bash -eo pipefail -c "$2; unpack"
		tar -C root/upper --numeric-owner --anchored --exclude={etc/resolv.conf,usr/share/{doc,man}} -cf "$1" etc usr
	' "$TOOLS/rootfs/debian.tar" "$OUT/rootfs/plots.tar" "$(declare -f unpack)"
}
