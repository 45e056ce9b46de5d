# The disk and the kernel of a Debian machine with systemd, for test/vm.
PACKAGES=(debootstrap:debootstrap debian-archive-keyring e2fsprogs:mke2fs)
TAKES='1 minute'

build() {
	((EUID == 0)) || die "debootstrap needs root: run this with sudo"
	[[ $(uname -m) == x86_64 ]] || die "the virtual machine is built for x86-64 only"
	umask 022
	mkdir -p "$OUT/vm"
	# In namespaces of its own, so that an interrupted build leaves no mount.
	# The kernel is only unpacked: it needs no initramfs to boot from NVMe.
	unshare --mount --pid --fork --kill-child bash -euc '
		mount -t proc proc /proc
		mkdir root
		mount -t tmpfs -o mode=755,size=2g tmpfs root
		debootstrap --variant=minbase bookworm root
		DEBIAN_FRONTEND=noninteractive chroot root sh -ec "
			apt-get update
			apt-get install -y --no-install-recommends containernetworking-plugins dbus dbus-user-session \
				iproute2 kmod rootlesskit runc slirp4netns systemd-sysv uidmap
			cd /tmp
			apt-get download \$(apt-cache depends linux-image-cloud-amd64 | sed -n \"s/.*Depends: //p\")
			dpkg-deb --fsys-tarfile linux-image-*.deb | tar -C / -x --keep-directory-symlink
			depmod \$(ls /lib/modules)
			useradd --create-home --uid 1000 user
			apt-get clean"
		mv root/boot/vmlinuz-* "$0/kernel"
		rm -rf root/tmp/* root/var/lib/apt/lists/* root/usr/share/{doc,info,locale,man} root/etc/resolv.conf
		echo testvm >root/etc/hostname
		echo "127.0.0.1 localhost testvm" >root/etc/hosts
		echo "nameserver 192.0.2.53" >root/etc/resolv.conf
		mke2fs -q -t ext4 -d root "$0/disk" 2G
	' "$OUT/vm"
}
