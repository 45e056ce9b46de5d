package sandbox

import (
	"context"
	"io"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/filetree"
	"github.com/bellglass/bellglass/internal/hostpath"
)

// Copied is what became of a copy.
type Copied struct {
	// Entries counts the files, folders and links that arrived, and Bytes their content.
	Entries int64 `json:"entries"`
	Bytes   int64 `json:"bytes"`
	// Omitted counts the entries that did not, and Omissions names the first 100.
	Omitted   int64      `json:"omitted"`
	Omissions []Omission `json:"omissions"`
}

// Omission is an entry that a copy left out. Its texts may come from the workload.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func copiedOf(report filetree.Report, err error) (Copied, error) {
	copied := Copied{Entries: report.Entries, Bytes: report.Bytes, Omitted: report.Omitted, Omissions: []Omission{}}
	for _, omission := range report.Omissions {
		copied.Omissions = append(copied.Omissions, Omission(omission))
	}
	return copied, err
}

// Upload copies a host file or folder into a sandbox from [Client.Start], up to
// 4 GiB and 200,000 files. The copy is complete if there is no error and
// nothing is Omitted. No file is ever left half-written.
//
// As with cp -r, it lands at target, or in it if that is a folder; a source
// that ends in "/." stands for the folder's contents. A relative path inside
// starts at the working folder. The host's path may lead through a link only in
// a folder that root alone can write.
//
// New entries get their source's permissions and time, and a file that is
// replaced keeps its owner and permissions. Links are copied as links. Sockets,
// devices and pipes are omitted.
func (c *Client) Upload(ctx context.Context, id, source, target string) (Copied, error) {
	return copiedOf(c.upload(ctx, id, source, target))
}

// Download copies a file or folder out of a sandbox, as [Client.Upload] copies
// one in. Permissions are less the umask, and never include setuid or setgid. A
// link is omitted unless it stays inside what is copied.
func (c *Client) Download(ctx context.Context, id, source, target string) (Copied, error) {
	return copiedOf(c.download(ctx, id, source, target))
}

// WriteFile makes or replaces a file in a sandbox. If content fails, the file
// stays as it was.
func (c *Client) WriteFile(ctx context.Context, id, target string, content io.Reader) (Copied, error) {
	return copiedOf(c.sendTree(ctx, id, target, "", func(stream io.Writer) error {
		if err := filetree.PackContent(stream, content); err != nil {
			return fault.Failf("try again", "cannot copy: read the input: %w", err)
		}
		return nil
	}))
}

// ReadFile writes the content of a sandbox's file to content, which has all of it
// only if there is no error.
func (c *Client) ReadFile(ctx context.Context, id, source string, content io.Writer) (Copied, error) {
	return copiedOf(c.fetchTree(ctx, id, source, func(_ context.Context, stream io.Reader) (filetree.Report, error) {
		report, err := filetree.UnpackContent(stream, content)
		if err != nil {
			err = fault.Failf("name a plain file, or copy to a folder", "cannot copy %s: %w", source, err)
		}
		return report, err
	}))
}

// CopyIn is [Client.Upload], with an error for anything that is omitted.
func (c *Client) CopyIn(ctx context.Context, id, source, target string) error {
	report, err := c.upload(ctx, id, source, target)
	if err == nil && len(report.Omissions) > 0 {
		return incomplete(report.Omitted, report.Omissions[0])
	}
	return err
}

// CopyOut is [Client.Download]. skipped names the first 100 entries that were
// omitted, and any but links and special files make an error too.
func (c *Client) CopyOut(ctx context.Context, id, source, target string) (skipped []string, err error) {
	report, err := c.download(ctx, id, source, target)
	for _, omission := range report.Omissions {
		skipped = append(skipped, omission.Path)
	}
	if err == nil && report.Failure != (filetree.Omission{}) {
		err = incomplete(report.Omitted, report.Failure)
	}
	return skipped, err
}

func incomplete(omitted int64, example filetree.Omission) error {
	return fault.Failf("all else was copied", "the copy lacks %d of its entries, such as %s: %s", omitted, example.Path, example.Reason)
}

func (c *Client) upload(ctx context.Context, id, source, target string) (filetree.Report, error) {
	from, err := pin(source, hostpath.Pin)
	if err != nil {
		return filetree.Report{}, err
	}
	// The packer may outlast a copy that has stopped, so it is the one to close.
	return c.sendTree(ctx, id, target, filetree.NameOf(source), func(stream io.Writer) error {
		defer from.Close()
		if err := filetree.Pack(stream, from.Path); err != nil {
			return fault.Failf("check the path and its permissions", "cannot copy: %s", from.Explain(err))
		}
		return nil
	})
}

func (c *Client) download(ctx context.Context, id, source, target string) (filetree.Report, error) {
	to, err := pin(target, hostpath.PinDestination)
	if err != nil {
		return filetree.Report{}, err
	}
	defer to.Close()
	return c.fetchTree(ctx, id, source, func(ctx context.Context, stream io.Reader) (filetree.Report, error) {
		report, err := filetree.Unpack(ctx, stream, filetree.Destination{Path: to.Path, Name: filetree.NameOf(source)})
		if err != nil {
			err = &fault.Error{
				Kind: fault.Failed, Cause: "cannot copy " + source + ": " + to.Explain(err),
				Hint: "copy plain files and folders, to a place that you can write", Err: err,
			}
		}
		return report, err
	})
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
