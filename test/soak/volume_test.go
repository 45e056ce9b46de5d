//go:build e2e

package soak

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bellglass/bellglass/test/harness"
)

const atOnce = 20

func (r *rig) many(do func(context.Context, job) error) {
	r.t.Helper()
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for range *calls {
		if failed.Err() != nil {
			break
		}
		j := r.newJob()
		group.Go(func() error {
			ctx, cancel := r.context()
			defer cancel()
			return do(ctx, j)
		})
	}
	r.check(group.Wait())
}

func TestManyRunsAreExact(t *testing.T) {
	r := newRig(t)
	r.many(func(ctx context.Context, j job) error {
		container, err := r.define(ctx, j.id, j.script)
		if err == nil {
			err = j.judge(r.run(ctx, container))
		}
		if err != nil {
			return err
		}
		return r.remove(container)
	})
}

func TestManyExecsAreExactAndLeaveNoDescriptor(t *testing.T) {
	r := newRig(t)
	container, task := r.detach("exec sleep 86400")
	r.wantAnswering(task)
	before := r.shimDescriptors()
	r.many(func(ctx context.Context, j job) error { return j.judge(r.exec(ctx, task, j.id, j.script)) })
	r.check(harness.Await(10*time.Second, func() error {
		if after := r.shimDescriptors(); after > before {
			return fmt.Errorf("the shim held %d descriptors, and now holds %d", before, after)
		}
		return nil
	}))
	r.check(r.remove(container))
}

func (r *rig) shimDescriptors() int {
	r.t.Helper()
	shims := r.find(isShim)
	if len(shims) != 1 {
		r.t.Fatalf("the shims are %s, want one", strings.Join(shims, ", "))
	}
	descriptors, err := os.ReadDir(r.Path("/proc/" + shims[0] + "/fd"))
	r.check(err)
	return len(descriptors)
}
