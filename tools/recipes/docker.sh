# Two releases of Docker Engine, from Debian's trixie (26) and sid (28 or later),
# and Compose. apt fetches them with lists of its own and installs nothing.
PACKAGES=(debian-archive-keyring)
TAKES='40 seconds'

# unpack SUITE PACKAGE... leaves their files in the folder SUITE.
unpack() {
	local suite=$1 package
	local apt=(apt-get -o Dir::State::Lists="$PWD/$suite/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$PWD/$suite/cache"
		-o Dir::Etc::SourceList="$PWD/$suite/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Acquire::Languages=none)
	mkdir -p "$suite"/{lists/partial,cache}
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $suite main" >"$suite/sources.list"
	"${apt[@]}" update
	(cd "$suite" && "${apt[@]}" download "${@:2}")
	for package in "$suite"/*.deb; do dpkg-deb -x "$package" "$suite"; done
}

build() {
	local suite
	unpack trixie docker.io docker-cli docker-compose
	unpack sid docker.io docker-cli
	for suite in trixie sid; do
		mkdir -p "$OUT/docker-$suite"
		find "$suite/usr" -type f \( -name docker -o -name dockerd -o -name docker-proxy \) -perm -u+x -exec cp -t "$OUT/docker-$suite" {} +
		"$OUT/docker-$suite/dockerd" --version
	done
	install -D "$(find trixie/usr -type f -name docker-compose -perm -u+x)" "$OUT/bin/docker-compose"
}
