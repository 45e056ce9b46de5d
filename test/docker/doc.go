// Package docker tests bellglass under Docker Engine, with its real clients.
package docker
