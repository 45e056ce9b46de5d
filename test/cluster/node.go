package cluster

import (
	"maps"
	"os"
	"path/filepath"
)

// programDir holds links to the Kubernetes programs, wherever they were found.
const programDir = "/run/cluster/bin"

const podNetwork = `{
  "cniVersion": "1.0.0",
  "name": "pods",
  "plugins": [
    {"type": "bridge", "bridge": "pods0", "isDefaultGateway": true,
     "ipam": {"type": "host-local", "ranges": [[{"subnet": "` + podRange + `"}]]}},
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`

// The node's addresses sit on an empty bridge, which every kernel that can run
// the pods' bridge has. Holding the API's service address there lets pods reach
// it without kube-proxy.
const networkScript = `
ip link add node0 type bridge
ip address add ` + NodeIP + `/32 dev node0
ip address add ` + apiServiceIP + `/32 dev node0
ip link set node0 up
`

// kubelet sets these kernel settings unless they already have its values. They
// belong to the whole machine, so it is shown files that hold those values.
const sysctlScript = `
for folder in kernel vm; do mount --bind -o ro /proc/sys/$folder /proc/sys/$folder; done
show() {
	file=$(mktemp -p /run/cluster)
	echo "$2" >"$file"
	mount --bind -o ro "$file" "/proc/sys/$1"
}
show vm/overcommit_memory 1
show vm/panic_on_oom 0
show kernel/panic 10
show kernel/panic_on_oops 1
show kernel/keys/root_maxkeys 1000000
show kernel/keys/root_maxbytes 25000000
`

// An installer under test writes to /usr/local. What the machine has there
// stays visible, since the checkout or Kubernetes may be in it.
const privatePrefixScript = `
mkdir -p /var/lib/usr-local/upper /var/lib/usr-local/work
mount -t overlay -o lowerdir=/usr/local,upperdir=/var/lib/usr-local/upper,workdir=/var/lib/usr-local/work overlay /usr/local
rm -rf /usr/local/lib/bellglass /usr/local/bin/bellglass /usr/local/bin/containerd-shim-bellglass-v1
`

func nodeFiles(options Options) map[string]string {
	files := map[string]string{
		containerdSupervisor:                          supervisorScript,
		RestartCommand:                                restartScript,
		"/etc/cni/net.d/10-pods.conflist":             podNetwork,
		"/etc/containerd/certs.d/_default/hosts.toml": `server = "http://` + Registry + `"` + "\n",
	}
	if !options.CRIOnly {
		maps.Copy(files, credentials())
		files[kubeletConfigFile] = kubeletConfig
	}
	return files
}

func (c *Cluster) prepareNode(options Options) error {
	if err := c.Run("sh", "-ec", networkScript+sysctlScript+privatePrefixScript).Failure(); err != nil {
		return err
	}
	if options.CRIOnly {
		return nil
	}
	if err := os.MkdirAll(c.Path(programDir), 0o755); err != nil {
		return err
	}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl", "helm"} {
		path, err := findProgram(name)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, c.Path(filepath.Join(programDir, name))); err != nil {
			return err
		}
	}
	return nil
}
