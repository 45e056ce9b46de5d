# shellcheck shell=bash
# Shared by the scripts in this folder and by the recipes. Sourced, not run.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034 # for the scripts that source this
TOOLS=$ROOT/.tools
PATH=$PATH:/usr/sbin:/sbin

say() { printf '==> %s\n' "$*" >&2; }
die() {
	printf 'error: %s\n' "$*" >&2
	exit 1
}

# Under sudo, builds run as the caller: they reuse the caller's Go cache and
# leave no root-owned file in the checkout. OWNER is empty otherwise.
OWNER='' OWNER_HOME=${HOME:-/root}
if ((EUID == 0)) && [[ ${SUDO_UID:-0} != 0 && $(stat -c %u "$ROOT") == "$SUDO_UID" ]]; then
	OWNER=$SUDO_UID:$SUDO_GID
	OWNER_HOME=$(getent passwd "$SUDO_UID" | cut -d: -f6)
fi

as_owner() {
	if [[ $OWNER ]]; then
		setpriv --reuid "$SUDO_UID" --regid "$SUDO_GID" --init-groups \
			env HOME="$OWNER_HOME" USER="$SUDO_USER" LOGNAME="$SUDO_USER" "$@"
	else
		"$@"
	fi
}

# find_go prints the go command. sudo resets PATH, so it also asks the caller's
# login shell and tries the usual places.
find_go() {
	local candidate
	if [[ $OWNER ]]; then
		candidate=$(as_owner bash -lc 'type -P go' 2>/dev/null </dev/null | tail -n1)
		[[ ! -x $candidate ]] || { echo "$candidate" && return; }
	fi
	for candidate in "$(type -P go)" /usr/local/go/bin/go /snap/bin/go \
		"$OWNER_HOME"/{.local/go,go,sdk/go*}/bin/go /usr/lib/go-*/bin/go; do
		[[ ! -x $candidate ]] || { echo "$candidate" && return; }
	done
	die "Go was not found. Install Go 1.21 or later, or name it: make GO_BINARY=/path/to/go"
}

# go runs Go as the caller, and lets it fetch the release that go.mod names.
go() {
	[[ ${GO_BINARY:-} ]] || GO_BINARY=$(find_go) || exit
	if [[ $(cd / && "$GO_BINARY" version) =~ go1\.([0-9]+) ]] && ((BASH_REMATCH[1] < 21)); then
		die "$GO_BINARY is too old to fetch a newer toolchain. Install Go 1.21 or later"
	fi
	as_owner env GOTOOLCHAIN=auto PATH="$(dirname "$GO_BINARY"):$PATH" "$GO_BINARY" "$@"
}

# with_apt runs apt-get, one caller at a time, on fresh package lists.
with_apt() {
	type -P apt-get >/dev/null || die "this is not Debian or Ubuntu: install the equivalent of '${*: -1}' and its companions by hand"
	((EUID == 0)) || die "packages are missing: run this again with sudo, or run: sudo apt-get $*"
	(
		flock 9
		apt-get update -qq || say "some package lists could not be refreshed"
		DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
	) 9</usr/bin/apt-get >&2 </dev/null
}

# missing PACKAGE[:PROOF]... prints the packages that are not present. A package
# is present if dpkg has it, or if PROOF, a command or a path, exists: Docker's
# own runc, for one, must not be replaced by Debian's.
missing() {
	local want package
	for want; do
		package=${want%%:*}
		if [[ $want == *:* ]] && { [[ ${want#*:} == /* && -e ${want#*:} ]] || type -P "${want#*:}" >/dev/null; }; then
			continue
		fi
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
	done
}

# need PACKAGE[:PROOF]... installs the missing packages.
need() {
	local packages
	mapfile -t packages < <(missing "$@")
	((${#packages[@]})) || return 0
	say "installing ${packages[*]}"
	with_apt install -y --no-install-recommends --no-remove "${packages[@]}"
}

# from_conda PACKAGE=VERSION PROGRAM... puts conda-forge's build of each program in $OUT/bin.
from_conda() {
	local program
	micromamba create --yes --prefix "$PWD/env" --override-channels --channel conda-forge "$1"
	for program in "${@:2}"; do
		install -D "env/bin/$program" "$OUT/bin/$program"
	done
}

# ready_or_built PROGRAM VERSION PACKAGE takes a program from conda-forge, or builds
# it from its Go package where there is no micromamba. That uses the project's Go,
# since a linter reads only code as new as the Go that built it.
ready_or_built() {
	if command -v micromamba >/dev/null; then
		from_conda "$1=$2" "$1"
	else
		GO_BINARY=$(go -C "$ROOT" env GOROOT)/bin/go GOBIN=$OUT/bin CGO_ENABLED=0 go install -v "$3@v$2"
	fi
}

# from_npm NAME fills the folder NAME with the packages that tools/NAME pins. Where
# PATH has no Node 20, it adds conda-forge's as NAME/node.
from_npm() {
	local folder=$PWD/$1
	mkdir -p "$folder"
	cp "$ROOT/tools/$1"/package{,-lock}.json "$folder"
	if ! node -e 'process.exit(Number(parseInt(process.versions.node) < 20))'; then
		type -P micromamba || die "put Node 20 or later on PATH, or install micromamba to have it fetched"
		micromamba create --yes --prefix "$folder/node" --override-channels --channel conda-forge nodejs=20
	fi
	(cd "$folder" && PATH=$folder/node/bin:$PATH npm ci --ignore-scripts --no-audit --no-fund)
}
