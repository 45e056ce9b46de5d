package envd

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"connectrpc.com/connect"

	"github.com/bellglass/bellglass/sandbox"
)

// metadataSpace begins the names of the extended attributes that are a file's metadata.
const metadataSpace = "e2b."

type fileType string

const (
	typeFile      fileType = "FILE_TYPE_FILE"
	typeDirectory fileType = "FILE_TYPE_DIRECTORY"
	typeSymlink   fileType = "FILE_TYPE_SYMLINK"
)

type entry struct {
	Name          string            `json:"name"`
	Type          fileType          `json:"type,omitempty"`
	Path          string            `json:"path"`
	Size          int64             `json:"size,string"`
	Mode          uint32            `json:"mode"`
	Permissions   string            `json:"permissions"`
	Owner         string            `json:"owner"`
	Group         string            `json:"group"`
	ModifiedTime  time.Time         `json:"modifiedTime"`
	SymlinkTarget string            `json:"symlinkTarget,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
}

// newEntry gives a link the type of what it leads to, if anything.
func newEntry(info sandbox.FileInfo) entry {
	mode := info.Mode
	if info.Target != "" {
		mode = info.TargetMode
	}
	e := entry{
		Name: path.Base(info.Path), Path: info.Path, Size: info.Size, Mode: uint32(mode.Perm()), Permissions: info.Mode.String(),
		Owner: info.Owner, Group: info.Group, ModifiedTime: info.Modified.UTC(), SymlinkTarget: info.Target, Metadata: metadataOf(info),
	}
	switch {
	case mode.IsRegular():
		e.Type = typeFile
	case mode.IsDir():
		e.Type = typeDirectory
	case info.Target != "":
		e.Type = typeSymlink
	}
	return e
}

func metadataOf(info sandbox.FileInfo) map[string]string {
	metadata := map[string]string{}
	for name, value := range info.Attributes {
		if key, ok := strings.CutPrefix(name, metadataSpace); ok {
			metadata[key] = value
		}
	}
	return metadata
}

type pathRequest struct {
	Path string `json:"path"`
}

type entryResponse struct {
	Entry entry `json:"entry"`
}

func respondWith(info sandbox.FileInfo, err error) (*entryResponse, error) {
	return &entryResponse{newEntry(info)}, err
}

func (h *Handler) stat(ctx context.Context, request *pathRequest) (*entryResponse, error) {
	info, err := h.client.Stat(ctx, h.id, resolve(request.Path))
	if errors.Is(err, syscall.ENOTDIR) {
		err = connect.NewError(connect.CodeNotFound, err)
	}
	return respondWith(info, err)
}

func (h *Handler) makeDir(ctx context.Context, request *pathRequest) (*entryResponse, error) {
	return respondWith(h.client.MakeDir(ctx, h.id, resolve(request.Path)))
}

type moveRequest struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

// errNoPath keeps a variable that was left empty from standing for the whole home.
func errNoPath() error { return invalid("the path is empty") }

func (h *Handler) move(ctx context.Context, request *moveRequest) (*entryResponse, error) {
	if request.Source == "" || request.Destination == "" {
		return nil, errNoPath()
	}
	return respondWith(h.client.MoveFile(ctx, h.id, resolve(request.Source), resolve(request.Destination)))
}

func (h *Handler) remove(ctx context.Context, request *pathRequest) (*empty, error) {
	if request.Path == "" {
		return nil, errNoPath()
	}
	return &empty{}, h.client.RemoveFile(ctx, h.id, resolve(request.Path))
}

type listDirRequest struct {
	pathRequest
	Depth uint32 `json:"depth"`
}

type listDirResponse struct {
	Entries []entry `json:"entries,omitempty"`
}

func (h *Handler) listDir(ctx context.Context, request *listDirRequest) (*listDirResponse, error) {
	listed, truncated, err := h.client.ListFiles(ctx, h.id, resolve(request.Path), max(int(request.Depth), 1))
	if err != nil {
		return nil, err
	} else if truncated {
		return nil, connect.NewError(connect.CodeOutOfRange,
			fmt.Errorf("a listing holds at most %d entries and 8 MiB (hint: list less deep, or run find)", sandbox.MaxListed))
	}
	// E2B lists each folder's entries right after it.
	slices.SortFunc(listed, func(a, b sandbox.FileInfo) int {
		return strings.Compare(strings.ReplaceAll(a.Path, "/", "\x00"), strings.ReplaceAll(b.Path, "/", "\x00"))
	})
	var response listDirResponse
	for _, info := range listed {
		response.Entries = append(response.Entries, newEntry(info))
	}
	return &response, nil
}
