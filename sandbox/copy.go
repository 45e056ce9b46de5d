package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/filetree"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
)

// copyTimeout bounds a copy, whose inside half the workload could stall.
const copyTimeout = 10 * time.Minute

// statusCopyFailed is that of an inside half that has said what is wrong, and
// has not crashed.
const statusCopyFailed = 1

// CopyIn copies a host file or folder into a sandbox from [Client.Start].
//
// As with cp -r, it lands at target, or in it if that is a folder; a source
// that ends in "/." stands for the folder's contents. A relative path inside
// starts at the working folder. Links are copied as links, and the host's
// path may lead through none but root's.
func (c *Client) CopyIn(ctx context.Context, id, source, target string) error {
	from, err := pin(source, hostpath.Pin)
	if err != nil {
		return err
	}
	defer from.Close()
	stream, feed := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := filetree.Pack(feed, from.Path)
		_ = feed.CloseWithError(err)
		packed <- err
	}()
	err = c.runCopier(ctx, id, Command{Args: []string{"unpack", target, filetree.NameOf(source)}, Stdin: stream})
	_ = stream.Close()
	if hostErr := <-packed; hostErr != nil && !errors.Is(hostErr, io.ErrClosedPipe) {
		return fault.Failf("check the path and its permissions", "cannot copy: %s", from.Explain(hostErr))
	}
	return err
}

// CopyOut copies a file or folder out of a sandbox, with paths as for
// [Client.CopyIn], up to 4 GiB and 200,000 files.
//
// Only files and folders come out, and never a setuid or setgid bit. No link is
// followed or made: skipped names the first 100 links and special files.
func (c *Client) CopyOut(ctx context.Context, id, source, target string) (skipped []string, err error) {
	to, err := pin(target, hostpath.PinDestination)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	stream, feed := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := c.runCopier(ctx, id, Command{Args: []string{"pack", source}, Stdout: feed})
		_ = feed.CloseWithError(errCopier)
		packed <- err
	}()
	skipped, hostErr := filetree.Unpack(stream, filetree.Destination{Path: to.Path, Name: filetree.NameOf(source)})
	_ = stream.Close()
	if err = <-packed; hostErr != nil && (err == nil || !errors.Is(hostErr, errCopier)) {
		return skipped, fault.Failf("copy plain files and folders, to a place that you can write", "cannot copy %s: %s", source, safetext.Line(to.Explain(hostErr)))
	}
	return skipped, err
}

func pin(path string, open func(string) (*hostpath.Pinned, error)) (*hostpath.Pinned, error) {
	if path == "" {
		return nil, fault.Refusef("name a file or a folder", "the host's path is empty")
	}
	pinned, err := open(path)
	if err != nil {
		return nil, fault.Refusef("check the path, and name the place without a link", "cannot copy: %w", err)
	}
	return pinned, nil
}

var errCopier = errors.New("the sandbox stopped sending")

// runCopier runs the inside half of a copy.
func (c *Client) runCopier(ctx context.Context, id string, cmd Command) error {
	cmd.Args, cmd.Timeout, cmd.MaxOutput = append([]string{wire.Init.Inside()}, cmd.Args...), copyTimeout, minMaxOutput
	p, err := c.spawn(ctx, id, cmd)
	result, err := resultOf(id, p, err)
	switch complaint := safetext.Line(strings.TrimSpace(result.Stderr)); {
	case err != nil || result.ExitCode == 0:
		return err
	case result.Error != "":
		return fmt.Errorf("cannot copy: %s", result.Error)
	case result.ExitCode != statusCopyFailed && len(result.Denied) > 0:
		return fault.Failf("add them to syscalls.allow", "cannot copy: the profile denies calls that it makes: %s", strings.Join(slices.Sorted(maps.Keys(result.Denied)), ", "))
	default:
		return fault.Failf("check the path; only scratch, such as /tmp, and writable mounts take files", "cannot copy: in the sandbox, %s", complaint)
	}
}
