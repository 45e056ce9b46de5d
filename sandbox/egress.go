package sandbox

import "github.com/bellglass/bellglass/profiles"

// Secret is a key that the gateway adds to the requests for one host.
type Secret struct{}

func addSecrets(*profiles.Overrides, []Secret) error { return nil }
