//go:build e2e

package soak

import (
	"context"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/harness"
)

var (
	seed    = flag.Uint64("seed", 1, "decides the work, and when each fault strikes")
	calls   = flag.Int("calls", 2000, "how many runs, and how many execs")
	strikes = flag.Int("strikes", 40, "how often each fault strikes")
	diskMiB = flag.Int("disk", 10<<10, "how many MiB a sandbox writes to scratch on disk")
	shimDir = flag.String("shim-dir", "", "a folder with another build of the shim")
)

// patience is the time within which a call must end, whatever has gone wrong.
const patience = time.Minute

// A rig is one test's containerd, with a client and a seeded source of chance.
type rig struct {
	harness.Bed
	t      *testing.T
	client *containerd.Client
	image  containerd.Image
	random *rand.Rand
	ids    int
}

func newRig(t *testing.T, images ...harness.Image) *rig {
	t.Helper()
	options := harness.Options{Images: append(images, harness.Busybox()), Env: []string{"GORACE=log_path=/var/log/race atexit_sleep_ms=0"}}
	if *shimDir != "" {
		options.Path = []string{*shimDir}
	}
	name := fnv.New64()
	_, _ = name.Write([]byte(t.Name()))
	r := &rig{Bed: harness.New(t, options), t: t, random: rand.New(rand.NewPCG(*seed, name.Sum64()))}

	var err error
	// Quick to reconnect, since tests kill containerd.
	retry := backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond}
	r.client, err = containerd.New(r.Path(harness.Address), containerd.WithDialOpts([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: patience}),
	}))
	r.check(err)
	t.Cleanup(func() {
		_ = r.client.Close()
		reports, _ := filepath.Glob(filepath.Join(r.Dir, "log", "race.*"))
		for _, report := range reports {
			text, _ := os.ReadFile(report)
			t.Errorf("the race detector reported:\n%s", text)
		}
	})
	ctx, cancel := r.context()
	defer cancel()
	r.image, err = r.client.GetImage(ctx, harness.BusyboxImage)
	r.check(err)
	return r
}

// context lasts for one call.
func (r *rig) context() (context.Context, context.CancelFunc) {
	return context.WithTimeout(namespaces.WithNamespace(context.Background(), namespaces.Default), patience)
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("seed %d: %v", *seed, err)
	}
}

func (r *rig) newID() string {
	r.ids++
	return fmt.Sprint("soak-", r.ids)
}

// noLeaksAfter allows one exception. containerd cleans up after no shim that
// died before it had connected, so that shim's socket waits for the next shim.
func (r *rig) noLeaksAfter(callErr error) error {
	if callErr != nil && strings.HasPrefix(callErr.Error(), "create: ") {
		r.wantWorking()
	}
	return r.AwaitNoLeaks()
}

// exitRecord is the audit log's account of how a container ended.
func (r *rig) exitRecord(id string) (found audit.Record) {
	r.t.Helper()
	for _, record := range r.AuditRecords(r.t) {
		if record.Event == audit.Exit && record.Container == id && record.Exec == "" {
			found = record
		}
	}
	return found
}
