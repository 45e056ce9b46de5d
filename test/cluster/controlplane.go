package cluster

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/bellglass/bellglass/test/harness"
)

const kubeletConfigFile = "/run/cluster/kubelet.yaml"

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://` + harness.Address + `
tlsCertFile: ` + pkiDir + `kubelet.crt
tlsPrivateKeyFile: ` + pkiDir + `kubelet.key
authentication:
  x509:
    clientCAFile: ` + pkiDir + `ca.crt
volumePluginDir: /var/lib/volume-plugins
cgroupDriver: cgroupfs
# Nothing answers there, but without an address kubelet warns of every pod.
clusterDNS: [` + dnsServiceIP + `]
# Run on any machine, and with no more than root in a container has.
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
featureGates:
  KubeletInUserNamespace: true
# A full disk is the machine's business, and a lost image cannot be pulled.
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 100Mi
`

// controllers are those that the tests need. The rest would only cost time.
const controllers = "daemonset,deployment,replicaset,job,garbagecollector,namespace,nodelifecycle," +
	"persistentvolume-binder,root-ca-cert-publisher,serviceaccount,validatingadmissionpolicy-status-controller"

func (c *Cluster) startAPIServer() error {
	const etcd = "http://127.0.0.1:2379"
	program := func(name string, args ...string) error { return c.start(name, name, args...) }
	return errors.Join(
		program("etcd", "--data-dir=/run/cluster/etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
			"--heartbeat-interval=20", "--election-timeout=200"),
		program("kube-apiserver", "--etcd-servers="+etcd,
			"--watch-cache=false", // it never catches up on etcd 3.4.16
			"--secure-port=443", "--advertise-address="+NodeIP, "--service-cluster-ip-range="+serviceRange,
			"--allow-privileged", "--authorization-mode=Node,RBAC", "--client-ca-file="+pkiDir+"ca.crt",
			"--tls-cert-file="+pkiDir+"apiserver.crt", "--tls-private-key-file="+pkiDir+"apiserver.key",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file="+pkiDir+"apiserver.key", "--service-account-signing-key-file="+pkiDir+"apiserver.key",
			"--kubelet-preferred-address-types=InternalIP", "--kubelet-certificate-authority="+pkiDir+"ca.crt",
			"--kubelet-client-certificate="+pkiDir+"admin.crt", "--kubelet-client-key="+pkiDir+"admin.key"),
	)
}

// joinNode starts the rest, and waits until a pod can be scheduled.
func (c *Cluster) joinNode(options Options) error {
	if err := c.await("the API server", func() error { return c.exists("/readyz") }); err != nil {
		return err
	}
	controller := func(name string, args ...string) error {
		return c.start(name, name, append(args, "--kubeconfig="+adminKubeconfig, "--leader-elect=false", "--secure-port=0")...)
	}
	if err := errors.Join(
		controller("kube-controller-manager", "--root-ca-file="+pkiDir+"ca.crt", "--controllers="+controllers,
			"--flex-volume-plugin-dir=/var/lib/volume-plugins"),
		controller("kube-scheduler"),
		c.start("kubelet", "kubelet", "--config="+kubeletConfigFile, "--kubeconfig="+pkiDir+"kubelet.kubeconfig", "--node-ip="+NodeIP,
			// With 1, a collection during a restart takes the new container for the one to keep.
			"--maximum-dead-containers-per-container=2"),
	); err != nil {
		return err
	}
	if err := c.await("the node", func() error {
		node, err := c.Node()
		if err == nil && (!node.Status.Conditions.hold("Ready") || len(node.Spec.Taints) > 0) {
			err = fmt.Errorf("it is not ready: %+v", node)
		}
		return err
	}); err != nil {
		return err
	}
	if err := c.awaitNamespace("default"); err != nil || !options.Handler {
		return err
	}
	return c.Apply("default", "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: bellglass}, handler: bellglass}").Failure()
}

// awaitNamespace waits for what every pod in a namespace needs.
func (c *Cluster) awaitNamespace(name string) error {
	return c.await("namespace "+name, func() error {
		return errors.Join(c.exists(namespacePath(name)+"/serviceaccounts/default"), c.exists(namespacePath(name)+"/configmaps/kube-root-ca.crt"))
	})
}

func (c *Cluster) exists(path string) error {
	_, err := c.Request(http.MethodGet, path, "")
	return err
}
