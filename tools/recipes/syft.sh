# The program that writes the SBOM, from conda-forge, or else built from its Go module.
TAKES='1 minute with micromamba'

build() {
	local version=1.44.0 goroot
	mkdir -p "$OUT/bin"
	if command -v micromamba >/dev/null; then
		micromamba create --yes --prefix "$PWD/env" --override-channels --channel conda-forge "syft=$version"
		cp -L env/bin/syft "$OUT/bin/"
	else
		goroot=$(go -C "$ROOT" env GOROOT)
		GO_BINARY=$goroot/bin/go GOBIN=$OUT/bin CGO_ENABLED=0 go install -v "github.com/anchore/syft/cmd/syft@v$version"
	fi
}
