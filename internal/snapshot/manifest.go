package snapshot

import (
	"encoding/json"
	"time"
)

// Version is that of the manifests that this release writes.
const Version = 1

// The parts of a snapshot's folder.
const (
	// Files is a stream of package savedtree.
	Files = "files"
	// Processes is the folder for the memory, which only some snapshots have.
	Processes = "processes"

	manifestFile = "manifest.json"
	sumsFile     = "SHA256SUMS"
)

// Manifest describes a snapshot. It is stored, so no key may change its meaning.
type Manifest struct {
	Version int `json:"version"`
	// ID is never used again, as a name can be.
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	// Sandbox is the one that was saved.
	Sandbox string `json:"sandbox"`
	Origin
	// Layers are the image's folders that hold saved files, and so must be writable again.
	Layers []string `json:"layers,omitempty"`
	// Entries counts what Files holds.
	Entries int64 `json:"entries"`
	// Processes, if any, describes that part.
	Processes json.RawMessage `json:"processes,omitempty"`
}

// Origin is what a sandbox was started from.
type Origin struct {
	Image    Image    `json:"image"`
	Settings Settings `json:"settings"`
	// LeftOut names the flags by which it reached the host or the network. No restore repeats them.
	LeftOut []string `json:"left_out,omitempty"`
}

// Image is what a name stood for when the sandbox started.
type Image struct {
	Name      string `json:"name"`
	Digest    string `json:"digest"`
	MediaType string `json:"media_type"`
	Size      int64  `json:"size"`
}

// Settings are the options that a restore repeats, unless it is given others.
type Settings struct {
	// Profile is empty for the config's own choice. ProfileText is set if it is a file.
	Profile     string        `json:"profile,omitempty"`
	ProfileText []byte        `json:"profile_text,omitempty"`
	Timeout     time.Duration `json:"timeout_ns,omitempty"`
	IdleTimeout time.Duration `json:"idle_timeout_ns,omitempty"`
	OnIdle      string        `json:"on_idle,omitempty"`
	Memory      int64         `json:"memory,omitempty"`
	CPUs        float64       `json:"cpus,omitempty"`
	Disk        int64         `json:"disk,omitempty"`
	User        string        `json:"user,omitempty"`
	Env         []string      `json:"env,omitempty"`
	Writable    []string      `json:"writable,omitempty"`
	Tmpfs       []Tmpfs       `json:"tmpfs,omitempty"`
}

// Tmpfs is scratch that the caller added.
type Tmpfs struct {
	Target string `json:"target"`
	Size   int64  `json:"size,omitempty"`
	Mode   uint32 `json:"mode,omitempty"`
	NoExec bool   `json:"noexec,omitempty"`
}
