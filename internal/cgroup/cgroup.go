package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/protobuf/proto"

	"github.com/bellglass/bellglass/internal/userns"
)

// Cgroup is a cgroup that holds one sandbox and nothing else.
type Cgroup struct {
	path     string
	v1       cgroup1.Cgroup
	v2       *cgroup2.Manager
	holder   *holder  // under the systemd driver
	entrance *os.File // under rootless containerd
	closed   bool

	mu        sync.Mutex // guards the rest, and is held while limits are written
	allowance allowance
	// events is set by Guard.
	events *os.File
}

// Create makes a new cgroup at a spec's cgroupsPath, or below it if that
// exists. Update must follow: runsc would set no limit on a cgroup that
// exists, and say nothing.
//
// record is told the path before any process can be in the cgroup, so that
// Destroy can be called on it after a crash.
func Create(ctx context.Context, cgroupsPath string, record func(path string) error) (_ *Cgroup, err error) {
	c := &Cgroup{}
	defer func() {
		if err == nil {
			return
		}
		if left := c.Close(); left != nil {
			err = errors.Join(err, left)
		}
	}()
	path := filepath.Join("/", cgroupsPath)
	if userns.Inside() && !unified() {
		return nil, errors.New("this machine has cgroup v1, which is not delegated to users")
	}
	if s, ok := scopeFor(cgroupsPath); ok {
		if c.holder, err = startScope(ctx, s); err != nil {
			return nil, fmt.Errorf("start the systemd unit %s: %w", s.unit, err)
		}
		path = filepath.Join(c.holder.scopePath, "sandbox")
	}
	if c.path, err = claim(path); err != nil {
		return nil, err
	}
	if err := record(c.path); err != nil {
		return nil, err
	}
	if unified() {
		if c.v2, err = cgroup2.Load(c.path); err != nil {
			return nil, err
		}
		// One at a time, since any may be missing. Update finds those that matter.
		for _, controller := range []string{"memory", "pids", "cpu", "cpuset", "io"} {
			_ = c.v2.ToggleControllers([]string{controller}, cgroup2.Enable)
		}
		if userns.Inside() {
			if c.entrance, err = c.openEntrance(); err != nil {
				return nil, err
			}
		}
	} else if c.v1, err = cgroup1.New(cgroup1.StaticPath(c.path), &specs.LinuxResources{CPU: &specs.LinuxCPU{}}); err != nil {
		return nil, err
	} else {
		go prepareForMove()
	}
	return c, nil
}

// claim makes the folder of a cgroup that nobody else has.
func claim(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(dir("memory", path)), 0o755); err != nil {
		return "", err
	}
	err := os.Mkdir(dir("memory", path), 0o755)
	if errors.Is(err, fs.ErrExist) {
		path = filepath.Join(path, "bellglass-"+rand.Text())
		err = os.Mkdir(dir("memory", path), 0o755)
	}
	if err != nil {
		return "", err
	}
	return path, nil
}

// Path is the cgroup's path below the mount of each controller.
func (c *Cgroup) Path() string { return c.path }

func (c *Cgroup) file(controller, v1Name, v2Name string) string {
	if unified() {
		return filepath.Join(dir(controller, c.path), v2Name)
	}
	return filepath.Join(dir(controller, c.path), v1Name)
}

// Update writes the limits that are set, and reads them back.
func (c *Cgroup) Update(limits *specs.LinuxResources) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if limits.Memory == nil || limits.Memory.Limit == nil {
		return c.write(*limits)
	}
	return c.allow(allowance{limit: *limits.Memory.Limit}, *limits)
}

func (c *Cgroup) write(r specs.LinuxResources) error {
	if _, err := os.Stat(c.file("memory", "memory.memsw.limit_in_bytes", "memory.swap.max")); err != nil && r.Memory != nil {
		r.Memory = &specs.LinuxMemory{Limit: r.Memory.Limit} // this kernel does not count swap
	}
	var err error
	if unified() {
		if err := c.checkControllers(&r); err != nil {
			return err
		}
		v2 := cgroup2.ToResources(&r)
		if r.CPU != nil && r.CPU.Quota != nil && *r.CPU.Quota < 0 {
			v2.CPU.Max = cgroup2.NewCPUMax(nil, r.CPU.Period)
		}
		err = c.v2.Update(v2)
	} else {
		err = c.updateV1(r)
	}
	if err != nil {
		return fmt.Errorf("set the limits of cgroup %s: %w", c.path, err)
	}
	return c.verify(&r)
}

// updateV1 keeps the memory limit within that on memory and swap, and the CPU
// quota within the parent's. Version 1 insists on both at every step.
func (c *Cgroup) updateV1(r specs.LinuxResources) error {
	if r.Memory != nil && r.Memory.Swap != nil {
		if current, err := readNumber(c.file("memory", "memory.limit_in_bytes", "")); err == nil && *r.Memory.Swap > current {
			if err := c.v1.Update(&specs.LinuxResources{Memory: &specs.LinuxMemory{Swap: r.Memory.Swap}}); err != nil {
				return err
			}
		}
	}
	if r.CPU != nil && r.CPU.Quota != nil && r.CPU.Period != nil && *r.CPU.Quota > 0 {
		cpu := *r.CPU
		for path := filepath.Dir(c.path); path != "/"; path = filepath.Dir(path) {
			quota, _ := readNumber(filepath.Join(dir("cpu", path), "cpu.cfs_quota_us"))
			period, _ := readNumber(filepath.Join(dir("cpu", path), "cpu.cfs_period_us"))
			if quota > 0 && period > 0 {
				cpu.Quota = new(min(*cpu.Quota, quota*int64(*cpu.Period)/period))
			}
		}
		r.CPU = &cpu
	}
	return c.v1.Update(&r)
}

func (c *Cgroup) verify(r *specs.LinuxResources) error {
	check := func(file string, want *int64) error {
		if want == nil || *want <= 0 {
			return nil
		}
		// The kernel may round down, never up.
		if got, err := readNumber(file); err != nil || got <= 0 || got > *want {
			return errors.Join(fmt.Errorf("%s does not hold the limit %d", file, *want), err)
		}
		return nil
	}
	var errs []error
	if r.Memory != nil {
		errs = append(errs, check(c.file("memory", "memory.limit_in_bytes", "memory.max"), r.Memory.Limit))
	}
	if r.Pids != nil {
		errs = append(errs, check(c.file("pids", "pids.max", "pids.max"), r.Pids.Limit))
	}
	if r.CPU != nil {
		errs = append(errs, check(c.file("cpu", "cpu.cfs_quota_us", "cpu.max"), r.CPU.Quota))
	}
	return errors.Join(errs...)
}

// Stats is the cgroup's usage, in the form that containerd expects here.
func (c *Cgroup) Stats() (proto.Message, error) {
	// The kernel's figure would include, or lack, the guard's room.
	limit := uint64(c.currentAllowance().limit)
	if unified() {
		stats, err := c.v2.Stat()
		if memory := stats.GetMemory(); memory != nil {
			memory.UsageLimit = limit
		}
		return stats, err
	}
	stats, err := c.v1.Stat(cgroup1.IgnoreNotExist)
	if usage := stats.GetMemory().GetUsage(); usage != nil {
		usage.Limit = limit
	}
	return stats, err
}

// Close ends every process in the cgroup and removes it. Once it has, the path
// may be another's, and is left alone.
func (c *Cgroup) Close() (err error) {
	if c.closed {
		return nil
	}
	if c.path != "" {
		err = Destroy(c.path)
	}
	if c.entrance != nil {
		_ = c.entrance.Close() // a second try finds it closed
	}
	if c.holder != nil {
		c.holder.release()
	}
	c.closed = err == nil
	return err
}

// Join moves a process that works for the sandbox under the sandbox's limits.
func (c *Cgroup) Join(pid int) error {
	if unified() {
		return c.v2.AddProc(uint64(pid))
	}
	return c.v1.AddProc(uint64(pid))
}
