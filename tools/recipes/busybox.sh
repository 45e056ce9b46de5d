# The root filesystem of the small test images, with a pause program for pods.
PINS=(pause.c)
PACKAGES=(gcc:gcc libc6-dev)

# Installing busybox-static would replace the machine's own busybox.
static_busybox() {
	if [[ $(dpkg-query -Wf '${db:Status-Status}' busybox-static 2>/dev/null) == installed ]]; then
		cp /bin/busybox "$1"
		return
	fi
	apt-get download busybox-static || with_apt download busybox-static
	dpkg-deb -x busybox-static_*.deb package
	cp "$(find package -type f -path '*/bin/busybox')" "$1"
}

build() {
	local applet
	umask 022
	mkdir -p "$OUT/rootfs" root/{bin,dev,etc,home,proc,root,sys,tmp,usr/bin,var/tmp}
	static_busybox root/bin/busybox
	for applet in $(root/bin/busybox --list); do
		[[ $applet == busybox ]] || ln -s busybox "root/bin/$applet"
	done
	ln -s /bin/busybox root/usr/bin/env
	gcc -Os -s -static -o root/pause "$ROOT/tools/pause.c"
	printf '%s\n' root:x:0:0:root:/root:/bin/sh nobody:x:65534:65534:nobody:/:/bin/false >root/etc/passwd
	printf '%s\n' root:x:0: nogroup:x:65534: >root/etc/group
	chmod 1777 root/tmp root/var/tmp
	chmod 700 root/root
	tar -C root --owner 0 --group 0 --numeric-owner -cf "$OUT/rootfs/busybox.tar" .
}
