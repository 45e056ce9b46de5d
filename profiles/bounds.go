package profiles

import (
	"time"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
)

// FormatVersion is the version of the config and profile formats that this
// package reads and writes.
const FormatVersion = 1

// Bounds on what a file may hold. docs/profiles.md states them.
const (
	maxFileSize         = 256 * units.KiB
	maxListLength       = 1024
	maxExtendsDepth     = 8 // files in a chain, not counting built-ins
	maxNameLength       = 63
	maxPathLength       = 4095
	maxDescription      = 200
	minMemory           = wire.MinMemory
	minDisk             = 32 * units.MiB // less is mostly the filesystem's own tables
	maxWritable         = 32
	minScratch          = 64 * units.KiB
	maxProcesses        = 1_000_000 // the host needs four tasks for each, and has 2^22
	minOpenFiles        = 16
	maxOpenFiles        = 1 << 20
	minCPUs, maxCPUs    = 0.01, 4096 // the kernel's least quota is 1 ms in 100
	minTimeout          = time.Millisecond
	maxPattern          = 1024
	minAuditSize        = 4 * units.MiB // each kind of record has room for the longest
	maxValidatorTimeout = time.Minute
)
