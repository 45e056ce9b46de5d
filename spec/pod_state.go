package spec

import (
	"cmp"
	"maps"
	"slices"
)

// Pod is what the rules remember of a running pod, whose containers come one
// at a time. They never change one, but return the next.
type Pod struct {
	// Running holds the IDs of the containers that have not ended. The shim sets it.
	Running []string

	uid, cgroupsPath string
	// sum is that of the limits which the containers set.
	sum Limits
	// shared gives, by the path of an emptyDir, the name of its one mount in gVisor.
	shared map[string]string
	// shm is the name of the one /dev/shm.
	shm string
	// parted holds the emptyDirs of which a container has mounted a subPath.
	parted []string
	// members holds the latest container of each name.
	members map[string]member
}

// member is one of a pod's containers.
type member struct {
	id, name   string
	asked      Limits
	cpus, mems string
	views      []volumeView
}

func (h *hardening) memberName() string { return cmp.Or(h.in.Annotations[criContainerName], h.ID) }

// with counts m as running, in the place of an earlier container of its name.
func (p Pod) with(m member) Pod {
	members := map[string]member{}
	maps.Copy(members, p.members)
	members[m.name] = m
	p.members, p.Running = members, append(slices.Clone(p.Running), m.id)
	return p
}

// running lists the members that have not ended, by name.
func (p Pod) running() (members []member) {
	for _, name := range slices.Sorted(maps.Keys(p.members)) {
		if m := p.members[name]; slices.Contains(p.Running, m.id) {
			members = append(members, m)
		}
	}
	return members
}
