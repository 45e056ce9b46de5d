# Kubernetes, etcd and Helm, from conda-forge. mk/kube.mk asks for them only
# when PATH lacks one.
TAKES='1 minute'

build() {
	local program
	command -v micromamba >/dev/null || {
		echo "put etcd, helm, kubectl, kubelet and the kube-* servers on PATH, or install micromamba to have them fetched"
		return 1
	}
	micromamba create --yes --prefix "$PWD/env" --override-channels --channel conda-forge \
		kubernetes-{server,node,client}=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0
	mkdir -p "$OUT/kubernetes/bin"
	for program in etcd helm kubectl kubelet kube-{apiserver,controller-manager,scheduler}; do
		cp -L "env/bin/$program" "$OUT/kubernetes/bin/"
	done
}
