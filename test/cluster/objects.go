package cluster

import "slices"

// These types hold the few fields of Kubernetes' objects that tests read.

// Metadata is an object's metadata.
type Metadata struct {
	Name, UID, DeletionTimestamp string
	Labels                       map[string]string
}

// Conditions are a node's or a pod's conditions.
type Conditions []struct{ Type, Status, Message string }

func (conditions Conditions) hold(kind string) bool {
	for _, c := range conditions {
		if c.Type == kind {
			return c.Status == "True"
		}
	}
	return false
}

// Node is the cluster's node.
type Node struct {
	Metadata Metadata
	Spec     struct{ Taints []struct{ Key string } }
	Status   struct {
		Conditions Conditions
		NodeInfo   struct{ ContainerRuntimeVersion string }
	}
}

// Node reads the node.
func (c *Cluster) Node() (Node, error) { return Read[Node](c, "/api/v1/nodes/"+NodeName) }

// Pod is a pod as the API server last saw it.
type Pod struct {
	Metadata Metadata
	Status   struct {
		Phase, PodIP                                                         string
		Conditions                                                           Conditions
		InitContainerStatuses, ContainerStatuses, EphemeralContainerStatuses []Container
	}
}

// Container is the status of one of a pod's containers.
type Container struct {
	Name, ContainerID string
	RestartCount      int
	Resources         struct{ Limits struct{ Memory string } }
	State, LastState  struct {
		Running    struct{ StartedAt string }
		Waiting    struct{ Reason, Message string }
		Terminated Termination
	}
}

// Termination is how a container ended. Reason is empty until it has.
type Termination struct {
	Reason, Message string
	ExitCode        int
}

// Ready reports whether every container runs and passes its readiness probe.
func (p Pod) Ready() bool { return p.Status.Conditions.hold("Ready") }

// Ended reports whether the pod has succeeded or failed.
func (p Pod) Ended() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

// Container finds a container of any kind. It is empty until kubelet reports it.
func (p Pod) Container(name string) Container {
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses, p.Status.EphemeralContainerStatuses) {
		if c.Name == name {
			return c
		}
	}
	return Container{}
}
