# kube-proxy from conda-forge, in the release of kubernetes.sh.
TAKES='20 seconds'

build() {
	micromamba create --yes --prefix "$PWD/env" --override-channels --channel conda-forge kubernetes-node=1.34.3
	mkdir -p "$OUT/bin"
	cp -L env/bin/kube-proxy "$OUT/bin/"
}
