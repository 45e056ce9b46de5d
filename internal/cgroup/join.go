package cgroup

// Join moves a process that works for the sandbox under the sandbox's limits.
func (c *Cgroup) Join(pid int) error {
	if unified() {
		return c.v2.AddProc(uint64(pid))
	}
	return c.v1.AddProc(uint64(pid))
}
