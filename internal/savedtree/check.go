package savedtree

import "io"

// Summary says what a stream holds.
type Summary struct {
	// Entries counts all below the top folders.
	Entries int64
	// Filled lists the top folders that have any.
	Filled []string
}

// maxFolders is far more than a sandbox has mounts.
const maxFolders = 4096

// Check reads a stream to its end, and fails unless Restore could read it too.
func Check(r io.Reader) (Summary, error) {
	var summary Summary
	d, tops := newDecoder(r), 0
	for top := range d.entries(0) {
		entries := int64(-1)
		d.skip(top, 0, func(entry) { entries++ })
		if summary.Entries += entries; entries > 0 {
			summary.Filled = append(summary.Filled, top.name)
		}
		tops++
		d.require(tops <= maxFolders)
	}
	return summary, d.finish()
}
