// Package soak runs the shim under load, faults and hostile work. The tests
// need the build tag e2e: run `sudo make soak`.
package soak
