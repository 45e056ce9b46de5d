package harness

import (
	"os"
	"testing"

	"github.com/bellglass/bellglass/internal/audit"
)

// AuditDir is where the shim keeps its logs inside a daemon's namespaces.
const AuditDir = "/var/log/bellglass"

// AuditRecords returns every record in AuditDir, oldest sandbox first.
func (d *Daemon) AuditRecords(t testing.TB) (records []audit.Record) {
	t.Helper()
	files, err := audit.List(d.Path(AuditDir))
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range files {
		log, err := os.Open(f.Path)
		if err != nil {
			t.Fatal(err)
		}
		_, err = audit.Read(log, func(r audit.Record) bool {
			records = append(records, r)
			return true
		})
		if _ = log.Close(); err != nil {
			t.Fatal(err)
		}
	}
	return records
}
