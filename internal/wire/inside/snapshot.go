package inside

// The verbs for a snapshot's files. Each takes its name, which only the audit log reads.
const (
	// Save stops every other process, reads a plan of package savedtree, and prints what that names.
	Save = "save"
	// Restore reads what Save printed.
	Restore = "restore"
)

// EnvScratch lists, as JSON, the mount points under which Restore may write.
const EnvScratch = "BELLGLASS_SCRATCH"
