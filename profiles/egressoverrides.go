package profiles

// EgressOverrides add to a profile's egress tables.
type EgressOverrides struct{}

// toml ends the settings, so it may hold tables.
func (EgressOverrides) toml() string { return "" }
