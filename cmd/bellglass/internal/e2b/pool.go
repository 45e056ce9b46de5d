package e2b

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/sandbox"
)

const (
	// lease is how long a sandbox that no caller has outlives a killed server.
	lease = 2 * time.Minute
	// refillDelay leaves the cores to the first command of the sandbox that was just taken.
	refillDelay = 200 * time.Millisecond
	retryDelay  = 10 * time.Second
)

// An ID has no dash, since it is part of a host's name.
const idPattern = `e2b[a-z2-7]{17}`

var sandboxID = regexp.MustCompile("^" + idPattern + "$")

// booted is a sandbox that no caller has yet.
type booted struct {
	id string
	at time.Time
}

func (s *server) boot(ctx context.Context, image string, progress func(done, total int64)) (booted, error) {
	select {
	case s.booting <- struct{}{}:
		defer func() { <-s.booting }()
	case <-ctx.Done():
		return booted{}, ctx.Err()
	}
	id, options := "e2b"+strings.ToLower(rand.Text()[:17]), s.Options
	options.Name, options.Image, options.Progress = id, image, progress
	// The record comes first, so that the next server knows of whatever a crash leaves.
	err := s.store.save(record{ID: id})
	if err == nil {
		_, err = s.client.Start(ctx, options)
	}
	fresh := booted{id, time.Now()}
	if err == nil {
		err = s.renew(ctx, id)
	}
	if err == nil {
		err = envd.Warm(ctx, s.client, id)
	}
	if err != nil {
		s.discard(id)
		return booted{}, err
	}
	return fresh, nil
}

func (s *server) renew(ctx context.Context, id string) error {
	return s.client.SetDeadline(ctx, id, sandbox.Deadline{After: lease})
}

// remove ends a sandbox, whatever its state, and then forgets it.
func (s *server) remove(id string) error {
	// Only one that is gone already is refused, since none has a review.
	if err := s.client.Remove(context.Background(), id); err != nil && !errors.Is(err, sandbox.ErrRefused) {
		return err
	}
	return s.store.remove(id)
}

// discard is remove where no caller waits. What fails is left to the next server.
func (s *server) discard(id string) {
	if err := s.remove(id); err != nil {
		s.Log(err.Error())
	}
}

// fillPools boots each image even with no pool, so that a fault in an image or a
// flag stops the server's start, and no caller waits for a pull.
func (s *server) fillPools(ctx context.Context, chores *sync.WaitGroup) error {
	var filling errgroup.Group
	for _, image := range slices.Compact(slices.Sorted(maps.Values(s.Templates))) {
		first, err := s.boot(ctx, image, s.Options.Progress)
		if err != nil {
			return errors.Join(err, filling.Wait())
		}
		if s.Pool == 0 {
			s.discard(first.id)
			continue
		}
		offers := make(chan booted)
		s.spares[image] = offers
		chores.Go(func() { s.keepSpare(ctx, image, first, offers) })
		for range s.Pool - 1 {
			filling.Go(func() error {
				next, err := s.boot(ctx, image, nil)
				if err == nil {
					chores.Go(func() { s.keepSpare(ctx, image, next, offers) })
				}
				return err
			})
		}
	}
	return filling.Wait()
}

// keepSpare is one place in a pool. It offers next, and then one new sandbox after another.
func (s *server) keepSpare(ctx context.Context, image string, next booted, offers chan<- booted) {
	for {
		delay := retryDelay
		if next.id != "" && (s.offer(ctx, next, offers) || time.Since(next.at) > retryDelay) {
			delay = refillDelay
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
		var err error
		if next, err = s.boot(ctx, image, nil); err != nil && ctx.Err() == nil {
			s.Log("cannot refill the pool: " + err.Error())
		}
	}
}

// offer removes the sandbox unless a create takes it. Its wait counts against
// the profile's timeout, so it waits for a tenth of that at most.
func (s *server) offer(ctx context.Context, spare booted, offers chan<- booted) (taken bool) {
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	stale := time.After(cmp.Or(s.Limits.Total, never) / 10)
	for {
		select {
		case offers <- spare:
			return true
		case <-stale:
		case <-ctx.Done():
		case <-time.After(lease / 4):
			if s.renew(ctx, spare.id) == nil {
				continue
			}
		}
		s.discard(spare.id)
		return false
	}
}

// obtain passes prepare a spare, or else a new sandbox. A spare that has ended
// while it waited costs the caller nothing.
func (s *server) obtain(ctx context.Context, image string, prepare func(booted) error) error {
	for {
		var fresh booted
		var err error
		spare := true
		select {
		case fresh = <-s.spares[image]:
		default:
			if fresh, err = s.boot(ctx, image, nil); err != nil {
				return err
			}
			spare = false
		}
		if err = prepare(fresh); err == nil {
			return nil
		}
		if s.discard(fresh.id); !spare || !errors.Is(err, errEnded) {
			return err
		}
	}
}
