package gateway

import (
	"context"
	"encoding/json"
	"net"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/profiles"
)

// commands reads what the shim says, and keeps the descriptors that come along.
type commands struct {
	control *net.UnixConn
	decoder *json.Decoder
	passed  []int
}

func newCommands(control *net.UnixConn) *commands {
	c := &commands{control: control}
	c.decoder = json.NewDecoder(c)
	return c
}

func (c *commands) Read(p []byte) (int, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	n, length, _, _, err := c.control.ReadMsgUnix(p, rights)
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:length])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message) // obey misses it
		c.passed = append(c.passed, fds...)
	}
	return n, err
}

// obey lasts until the shim is done with us, or dead, or a command fails.
func (g *gateway) obey(ctx context.Context, from *commands) {
	for {
		var command Command
		if from.decoder.Decode(&command) != nil || command.Listen && len(from.passed) == 0 {
			return
		}
		if command.Listen {
			listener, err := adopt(from.passed[0], net.FileListener)
			if from.passed = from.passed[1:]; err != nil {
				return
			}
			g.listen(ctx, listener)
		}
		g.catchUp()
		if command.Reach != nil {
			g.setReach(*command.Reach)
		}
		g.report(Event{Mark: command.Mark})
	}
}

// catchUp reports the only refusals that a client can meet before we do.
func (g *gateway) catchUp() {
	_ = g.attempts.packets.Control(func(fd uintptr) { g.reportAttempts(fd) }) // it is open until we end
}

// setReach resets the connections to hosts that are no longer allowed.
func (g *gateway) setReach(reach Reach) {
	allowed := &profiles.Egress{Allow: reach.Allow}
	g.allowed.Store(allowed)
	g.dialer.setHostAddresses(reach.HostAddresses)
	for _, s := range g.connections.holders() {
		if _, open := allowed.Match(s.to.Host, s.to.Port); !open {
			s.abort()
		}
	}
}
