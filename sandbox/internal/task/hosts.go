package task

import (
	"context"
	"crypto/rand"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/errdefs"
	"github.com/containerd/typeurl/v2"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

const (
	// hostsTimeout is how long the shim's answer may lag behind its update.
	hostsTimeout = 10 * time.Second
	// echoTopic is for the event by which a subscriber learns that it is one.
	echoTopic = "/bellglass/echo"
	echoEvery = 20 * time.Millisecond
	// extensionHosts holds the wire.Hosts of the last change, which so outlast the task.
	extensionHosts = "io.bellglass.hosts.v1"
)

// ChangeHosts asks the shim for a change, and returns the hosts that result.
func (box *Container) ChangeHosts(ctx context.Context, change wire.HostsChange) (hosts *wire.Hosts, err error) {
	err = box.whileAwake(ctx, func() (reached bool, err error) {
		hosts, err = box.changeHosts(ctx, change)
		return false, err
	})
	if err != nil || !change.RemoveAll && len(change.Remove)+len(change.Add) == 0 {
		return hosts, err
	}
	ctx, cancel := uninterrupted(box.client.scope(ctx))
	defer cancel()
	// A run that has ended meanwhile needs no record.
	err = box.api.Update(ctx, containerd.UpdateContainerOpts(containerd.WithContainerExtension(extensionHosts, &wire.Hosts{Allow: hosts.Allow})))
	if ignoreNotFound(err) != nil {
		return nil, fault.Failf("run the command again", "the hosts of %s were changed, but containerd did not record that: %w", box.ID, err)
	}
	return hosts, nil
}

// LockHosts keeps the changes to the hosts of a sandbox apart, and those to its successor of that name.
func (c *Client) LockHosts(ctx context.Context, id string) (unlock func(), err error) {
	return c.lockName(ctx, "the hosts of "+id, unix.F_WRLCK)
}

// ChangedHosts returns what the last change left open, or nil if there was none.
func (box *Container) ChangedHosts(ctx context.Context) (*wire.Hosts, error) {
	info, err := box.api.Info(box.client.scope(ctx), containerd.WithoutRefreshedMetadata)
	if err != nil || info.Extensions[extensionHosts] == nil {
		return nil, err
	}
	var hosts wire.Hosts
	return &hosts, typeurl.UnmarshalTo(info.Extensions[extensionHosts], &hosts)
}

func (box *Container) changeHosts(ctx context.Context, change wire.HostsChange) (*wire.Hosts, error) {
	c := box.client
	ctx, stop := context.WithCancel(c.scope(ctx))
	defer stop()
	change.ID = rand.Text()
	task, err := box.api.Task(ctx, nil)
	if errdefs.IsNotFound(err) {
		return nil, fault.Refusef("start another", "the sandbox %s does not run", box.ID)
	}
	var answer <-chan *wire.Hosts
	if err == nil {
		answer, err = c.awaitHosts(ctx, change.ID)
	}
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	err = task.Update(ctx, func(_ context.Context, _ *containerd.Client, info *containerd.UpdateTaskInfo) error {
		info.Resources = &change
		return nil
	})
	defer time.AfterFunc(hostsTimeout, stop).Stop()
	switch hosts := <-answer; {
	case hosts != nil && hosts.Fault != nil:
		return nil, hosts.Fault
	case hosts != nil:
		return hosts, nil
	case err != nil:
		return nil, c.explain(context.WithoutCancel(ctx), err)
	}
	return nil, fault.Failf("try again; a sandbox from before an upgrade must be started anew", "the sandbox %s did not confirm its hosts", box.ID)
}

// awaitHosts returns once no answer can be missed. Its channel is closed if none comes.
func (c *Client) awaitHosts(ctx context.Context, id string) (<-chan *wire.Hosts, error) {
	envelopes, failed := c.api.Subscribe(ctx, c.topicFilter(wire.HostsTopic), c.topicFilter(echoTopic))
	answer, heard := make(chan *wire.Hosts, 1), make(chan struct{}, 1)
	go func() {
		defer close(answer)
		defer close(heard)
		for {
			select {
			case <-failed: //nolint:errcheck // the update tells of a lost containerd
				return
			case envelope := <-envelopes:
				var hosts wire.Hosts
				if typeurl.UnmarshalTo(envelope.Event, &hosts) == nil && hosts.ID == id && envelope.Topic == wire.HostsTopic {
					answer <- &hosts
					return
				} else if len(heard) == 0 {
					heard <- struct{}{}
				}
			}
		}
	}()
	for {
		if err := c.api.EventService().Publish(ctx, echoTopic, &wire.Hosts{ID: id}); err != nil {
			return nil, err
		}
		select {
		case <-heard:
			return answer, nil
		case <-time.After(echoEvery):
		}
	}
}
