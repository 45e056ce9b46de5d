package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"math"
	"net"
	"strconv"
	"sync"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

// Dial connects to a TCP port on the loopback of a sandbox from [Client.Start].
// It needs no [Port], and opens nothing on the host. Each connection is a process
// in the sandbox, and has no half-close. ctx counts only until Dial returns.
func (c *Client) Dial(ctx context.Context, id string, port int) (net.Conn, error) {
	if port < 1 || port > math.MaxUint16 {
		return nil, fault.Refusef("use one from 1 to 65535", "%d is not a port", port)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	near, far := net.Pipe()
	lasting, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	conn := &dialed{Conn: near, hangUp: hangUp, pieces: bufio.NewReader(near)}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	p, err := c.spawn(lasting, id, Command{Args: []string{inside.Init, inside.Dial, strconv.Itoa(port)}, Stdin: far, Stdout: far, MaxOutput: minMaxOutput})
	if err == nil {
		go func() {
			<-p.done
			_ = far.Close()
		}()
		if _, unread := io.ReadFull(near, make([]byte, len(inside.Connected))); unread != nil {
			result, lost := p.Wait()
			err = cmp.Or(lost, result.helperError("start the server first, on 127.0.0.1 or 0.0.0.0", "cannot connect to port "+strconv.Itoa(port)+" of "+id))
		}
	}
	if !keep() || err != nil {
		_ = conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return conn, nil
}

// dialed also ends the inside half when it is closed.
type dialed struct {
	net.Conn
	hangUp context.CancelFunc

	reading sync.Mutex // guards the rest
	pieces  *bufio.Reader
	// left is how much of the current piece is unread.
	left int
}

func (d *dialed) Read(p []byte) (int, error) {
	d.reading.Lock()
	defer d.reading.Unlock()
	if d.left == 0 {
		length, err := d.pieces.Peek(2)
		if err != nil {
			return 0, cutShort(err)
		}
		if d.left = int(binary.BigEndian.Uint16(length)); d.left == 0 {
			return 0, io.EOF
		}
		_, _ = d.pieces.Discard(len(length)) // it is buffered
	}
	n, err := d.pieces.Read(p[:min(len(p), d.left)])
	d.left -= n
	return n, cutShort(err)
}

// cutShort keeps the end of the inside half from passing for the server's.
func cutShort(err error) error {
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (d *dialed) Close() error {
	defer d.hangUp()
	return d.Conn.Close()
}
