package profiles

import (
	"bytes"
	"cmp"
	"slices"
)

// Selection is what is known about a container when its profile is chosen.
type Selection struct {
	// Namespace is the Kubernetes namespace; empty outside pods.
	Namespace string
	// Requested is the profile that an annotation asks for. It is untrusted.
	Requested string
	// Settings is a profile file given inline, as the runtime options'
	// ConfigBody. It is trusted. Without extends, it extends the profile that
	// would otherwise apply. The result keeps the name of the profile extended,
	// unless they say which file they came from.
	Settings []byte
}

// Select returns the profile for a container. The error is a *NotAllowedError
// when the annotation may not pick the profile that it asks for.
func (c *Config) Select(selection Selection) (*Profile, error) {
	name, allowed := c.Choices(selection.Namespace)

	hasSettings := len(bytes.TrimSpace(selection.Settings)) > 0
	var settings value
	if hasSettings {
		var err error
		if settings, err = parseDocument("runtime options", selection.Settings); err != nil {
			return nil, err
		}
		// The administrator has chosen. An annotation that asks for another
		// profile is refused, since ignoring it might run a looser one.
		if extends, found := settings.lookup("extends"); found {
			if err := c.existingProfile(&name)(extends); err != nil {
				return nil, err
			}
			allowed = []string{name}
		}
	}
	if selection.Requested != "" {
		if name = fold(selection.Requested); !slices.Contains(allowed, name) {
			return nil, &NotAllowedError{Name: selection.Requested, Allowed: allowed}
		}
	}
	if !hasSettings {
		return c.Profile(name)
	}
	profile, err := c.resolve(name, nil)
	if err != nil {
		return nil, err
	}
	profile.Name = cmp.Or(takeFile(settings), profile.Name)
	if profile.Ports, err = takePorts(settings); err != nil {
		return nil, err
	}
	if profile.Keeping, err = takeKeeping(settings); err != nil {
		return nil, err
	}
	if profile.Review, err = takeReview(settings); err != nil {
		return nil, err
	}
	if err := profile.apply(settings, c); err != nil {
		return nil, err
	}
	return c.withMounts(profile), nil
}

// Choices returns the profile that applies in a Kubernetes namespace (or, for
// "", outside pods), and those that an annotation may pick, that one first.
//
// Where a default profile is set, nothing else may be picked unless a list
// beside it says so: otherwise a pod could step out of a tight default.
func (c *Config) Choices(namespace string) (byDefault string, allowed []string) {
	choice := c.Choice
	if own := c.Namespaces[namespace]; own.DefaultProfile != "" {
		choice = own
	} else if own.AllowedProfiles != nil {
		choice.AllowedProfiles = own.AllowedProfiles
	}
	if choice.DefaultProfile == "" && choice.AllowedProfiles == nil {
		return Default, BuiltinNames()
	}
	byDefault = cmp.Or(choice.DefaultProfile, Default)
	allowed = []string{byDefault}
	for _, name := range choice.AllowedProfiles {
		if !slices.Contains(allowed, name) {
			allowed = append(allowed, name)
		}
	}
	return byDefault, allowed
}
