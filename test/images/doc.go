// Package images tests that ordinary images do their everyday work with no flag.
// The images copy the layouts of much-used ones, and runc is the control.
package images
