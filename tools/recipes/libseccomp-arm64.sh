# libseccomp for linking the CLI for arm64. apt fetches it with lists of its
# own, so that the machine gains no foreign architecture.
TAKES='20 seconds'

build() {
	local apt=(apt-get -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Lists="$PWD/lists"
		-o Dir::State::Status=/dev/null -o Dir::Cache="$PWD/cache")
	mkdir -p lists/partial cache "$OUT"/arm64/{include,lib/pkgconfig}
	# Ubuntu keeps arm64 on a server of its own.
	if grep -qx ID=ubuntu /etc/os-release; then
		echo "deb http://ports.ubuntu.com/ubuntu-ports $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release) main" >sources.list
		apt+=(-o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null)
	fi
	"${apt[@]}" update || say "some package lists could not be fetched"
	"${apt[@]}" download libseccomp-dev
	dpkg-deb -x libseccomp-dev_*_arm64.deb .
	cp usr/include/seccomp*.h "$OUT/arm64/include"
	cp usr/lib/aarch64-linux-gnu/libseccomp.a "$OUT/arm64/lib"
	sed -e 's,^prefix=.*,prefix=${pcfiledir}/../..,' -e 's,^libdir=.*,libdir=${prefix}/lib,' \
		usr/lib/aarch64-linux-gnu/pkgconfig/libseccomp.pc >"$OUT/arm64/lib/pkgconfig/libseccomp.pc"
}
