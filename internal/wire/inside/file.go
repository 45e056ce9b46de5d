package inside

import (
	"io/fs"
	"time"
)

// File is the verb for work on files. One of the operations below follows it.
const File = "file"

// The operations. Each answers in frames.
const (
	// FileStat PATH, FileMake PATH and FileMove FROM TO answer with an Entry.
	FileStat = "stat"
	FileMake = "make"
	FileMove = "move"
	// FileRemove PATH answers with nothing.
	FileRemove = "remove"
	// FileList PATH DEPTH answers with each Entry, up to one more than MaxListed.
	FileList = "list"
	// FileRead PATH answers with an Entry, and then with the content.
	FileRead = "read"
	// FileWrite [PATH] reads, for each file, a Put, the content and Done, and answers with
	// its Entry. With a PATH, it writes no other.
	FileWrite = "write"
	// FileWatch PATH RECURSIVE answers with an empty Change once it watches, and then with each.
	FileWatch = "watch"
)

const (
	// MaxListed bounds the entries of a listing.
	MaxListed = 10_000
	// MaxAttributes bounds the bytes of a file's attributes, names included.
	MaxAttributes = 4 << 10
)

// Entry describes a file. Paths are bytes, since JSON would change a string that is not UTF-8.
type Entry struct {
	Path         []byte
	Size         int64
	Mode         fs.FileMode
	Modified     time.Time
	Owner, Group string
	Target       []byte            `json:",omitempty"`
	TargetMode   fs.FileMode       `json:",omitempty"`
	Attributes   map[string]string `json:",omitempty"`
}

// Put announces a file to write.
type Put struct {
	Path       []byte
	Attributes map[string]string
	// Spare leaves a file that is there as it is.
	Spare bool
}

// What a Change can be.
const (
	Created = "create"
	Written = "write"
	Removed = "remove"
	Renamed = "rename"
	Altered = "chmod"
)

// Change is an event in a watched folder.
type Change struct {
	Kind  string
	Name  []byte
	Entry *Entry
}
