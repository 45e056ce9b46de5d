# Two layers for the Debian image: toolchains and servers, and a Python with no
# .pyc files. layouts.sh builds on them.
PINS=(recipes/debian.sh)
TAKES='2 minutes'

# add_packages leaves in the folder layer what installing them changes.
add_packages() {
	mkdir base work root
	tar -C base --numeric-owner -xf "$TOOLS/rootfs/debian.tar"
	# In namespaces of its own, so that an interrupted build leaves no mount.
	unshare --mount --pid --fork --kill-child bash -euc '
		mount -t tmpfs -o mode=755,size=3g tmpfs work
		mkdir work/upper work/work
		mount -t overlay -o lowerdir=base,upperdir=work/upper,workdir=work/work overlay root
		mount -t proc proc root/proc
		mount --rbind /dev root/dev
		cp -L /etc/resolv.conf root/etc/
		mkdir -p root/etc/postgresql-common
		echo "create_main_cluster = false" >root/etc/postgresql-common/createcluster.conf
		printf "#!/bin/sh\nexit 101\n" | install /dev/stdin root/usr/sbin/policy-rc.d
		DEBIAN_FRONTEND=noninteractive chroot root sh -ec "
			apt-get update
			apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-confold $*
			apt-get clean"
		cp -a work/upper layer
	' bash "$@"
	rm -rf layer/var/lib/apt/lists layer/usr/share/{doc,info,locale,man} layer/etc/resolv.conf
	# Whiteouts, which only overlayfs can read.
	find layer -type c -delete
}

add_go() {
	mkdir -p layer/usr/local/go
	tar -C "$(go -C "$ROOT" env GOROOT)" --exclude={testdata,'*_test.go',src/cmd} -c VERSION go.env bin lib pkg src |
		tar -C layer/usr/local/go --no-same-owner -x
	chmod -R u+w,a+rX layer/usr/local/go
}

add_uv() {
	local uv
	if ! uv=$(type -P uv); then
		type -P micromamba || die "put uv on PATH, or install micromamba to have it fetched"
		micromamba create --yes --prefix "$PWD/env" --override-channels --channel conda-forge uv=0.12.21
		uv=env/bin/uv
	fi
	install -D "$uv" layer/usr/local/bin/uv
}

# Python finds its library beside its program, so a copy in /usr/local stands alone.
copy_python() {
	local release=python3.11 prefix=python/usr/local name
	install -D base/usr/bin/$release $prefix/bin/$release
	mkdir -p $prefix/lib/python3/dist-packages
	cp -a base/usr/lib/$release $prefix/lib/
	cp -a base/usr/lib/python3/dist-packages/{pip,setuptools,wheel,pkg_resources,_distutils_hack}* $prefix/lib/python3/dist-packages/
	rm -r $prefix/lib/$release/{EXTERNALLY-MANAGED,config-*}
	find python -name __pycache__ -prune -exec rm -r {} +
	sed '1c#!/usr/local/bin/python3' base/usr/bin/pip | install /dev/stdin $prefix/bin/pip
	for name in python python3; do ln -s $release $prefix/bin/$name; done
}

build() {
	((EUID == 0)) || die "installing packages needs root: run this with sudo"
	umask 022
	"$ROOT/tools/provide" debian
	add_packages cargo nginx postgresql redis-server screen
	add_go
	add_uv
	copy_python
	mkdir "$OUT/rootfs"
	tar -C layer --numeric-owner -cf "$OUT/rootfs/toolchains.tar" .
	tar -C python --numeric-owner -cf "$OUT/rootfs/python.tar" .
}
