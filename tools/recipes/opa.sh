# Open Policy Agent, from conda-forge, or else built from its Go module.
TAKES='1 minute'

build() {
	local version=1.17.0
	mkdir -p "$OUT/bin"
	if command -v micromamba >/dev/null; then
		micromamba create --yes --prefix "$PWD/env" --override-channels --channel conda-forge "opa=$version"
		cp -L env/bin/opa "$OUT/bin/"
	else
		GOBIN=$OUT/bin CGO_ENABLED=0 go install -v "github.com/open-policy-agent/opa@v$version"
	fi
}
