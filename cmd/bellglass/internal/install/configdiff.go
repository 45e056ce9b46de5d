package install

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/tomltext"
)

// settingsApartFromHandler flattens an effective config to the settings that
// must not change when the handler is added.
func settingsApartFromHandler(config tomltext.Table) map[string]string {
	settings := map[string]string{}
	var walk func(key []string, table tomltext.Table)
	walk = func(key []string, table tomltext.Table) {
		for name, value := range table {
			key := append(slices.Clip(key), name)
			// A short plugin name is the raw copy of a section that the dump
			// also shows under its full name.
			rawCopy := len(key) == 2 && key[0] == "plugins" && !strings.Contains(name, ".")
			if rawCopy || isHandlerKey(key) || len(key) == 1 && (name == "version" || name == "imports") {
				continue
			}
			if inner, ok := value.(tomltext.Table); ok {
				walk(key, inner)
			} else if text := fmt.Sprint(value); !slices.Contains([]string{"", "0", "false", "[]"}, text) {
				settings[strings.Join(key, ".")] = text
			}
		}
	}
	walk(nil, config)
	return settings
}

// firstDifference names a setting that two effective configs disagree on.
func firstDifference(a, b tomltext.Table) (string, bool) {
	x, y := settingsApartFromHandler(a), settingsApartFromHandler(b)
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(x)), slices.Sorted(maps.Keys(y))) {
		if x[key] != y[key] {
			return key, true
		}
	}
	return "", false
}
