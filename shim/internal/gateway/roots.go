package gateway

import (
	"crypto/x509"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/bellglass/bellglass/spec"
)

// loadRoots reads the system's authorities now, while there are files, and
// parses them on first use: that takes longer than all the rest of the start.
func loadRoots(extra []byte) (func() *x509.CertPool, error) {
	if len(extra) > 0 && !x509.NewCertPool().AppendCertsFromPEM(extra) {
		return nil, errors.New("egress.ca_file holds no valid certificate")
	}
	var system []byte
	for _, path := range spec.SystemBundles() {
		if system, _ = os.ReadFile(path); len(system) > 0 {
			break
		}
	}
	if len(system)+len(extra) == 0 {
		return nil, errors.New("the host has no authorities to verify servers with: install ca-certificates, or set egress.ca_file")
	}
	return sync.OnceValue(func() *x509.CertPool {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(slices.Concat(system, []byte("\n"), extra))
		return pool
	}), nil
}
