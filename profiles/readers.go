package profiles

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bellglass/bellglass/internal/units"
)

// none is how a file lifts a limit or leaves out a mount.
const none = "none"

func (v value) text() (string, error) {
	text, ok := v.raw.(string)
	if !ok {
		return "", v.fail("put it in double quotes", "expected text, found %s", v.shown())
	}
	return text, nil
}

// is reports whether the value is the given word, in any letter case.
func (v value) is(word string) bool {
	text, ok := v.raw.(string)
	return ok && word != "" && fold(text) == word
}

// wholeNumber also takes 8.0 and "8", as templates and converters write them.
func (v value) wholeNumber() (int64, bool) {
	switch raw := v.raw.(type) {
	case int64:
		return raw, true
	case float64:
		return int64(raw), raw == math.Trunc(raw) && math.Abs(raw) < 1<<53
	case string:
		number, err := strconv.ParseInt(strings.TrimSpace(raw), 10, 64)
		return number, err == nil
	}
	return 0, false
}

func boolean(target *bool) reader {
	return func(v value) error {
		truth, ok := v.raw.(bool)
		if !ok && !v.is("true") && !v.is("false") {
			return v.fail("write true or false", "%s is neither true nor false", v.shown())
		}
		*target = truth || v.is("true")
		return nil
	}
}

// orWord extends a hint with the word that stands for zero, if there is one.
func orWord(hint, zeroWord string) string {
	if zeroWord == "" {
		return hint
	}
	return fmt.Sprintf("%s, or %q", hint, zeroWord)
}

// size reads a size of at least least, or zeroWord. The number 0 is refused:
// some would mean no room by it, and others no limit.
func size(target *units.Size, least units.Size, zeroWord string) reader {
	return func(v value) error {
		if v.is(zeroWord) {
			*target = 0
			return nil
		}
		hint := orWord(`write a size such as "512MiB"`, zeroWord)
		text, ok := v.raw.(string)
		if bytes, isNumber := v.wholeNumber(); isNumber {
			text = strconv.FormatInt(bytes, 10)
		} else if !ok {
			return v.fail(hint, "%s is not a size", v.shown())
		}
		parsed, err := units.ParseSize(text)
		if err != nil {
			return v.fail(hint, "%v", err)
		}
		if parsed < least {
			return v.fail(hint, "%s is %d bytes, and the least is %s", v.shown(), parsed, least)
		}
		*target = parsed
		return nil
	}
}

func count(target *int64, least, most int64, zeroWord string) reader {
	return func(v value) error {
		if v.is(zeroWord) {
			*target = 0
			return nil
		}
		number, ok := v.wholeNumber()
		if !ok || number < least || number > most {
			return v.fail(orWord(fmt.Sprintf("write a whole number from %d to %d", least, most), zeroWord), "%s is not a usable count", v.shown())
		}
		*target = number
		return nil
	}
}

func cpus(target *float64) reader {
	return func(v value) error {
		if v.is(none) {
			*target = 0
			return nil
		}
		amount, err := units.ParseCPUs(fmt.Sprint(v.raw))
		if err != nil || amount < minCPUs || amount > maxCPUs {
			return v.fail(fmt.Sprintf(`write a number from %v to %v, such as 0.5 or "500m", or %q`, minCPUs, maxCPUs, none), "%s is not a number of CPUs", v.shown())
		}
		*target = amount
		return nil
	}
}

func duration(target *time.Duration) reader {
	return func(v value) error {
		if v.is(none) {
			*target = 0
			return nil
		}
		hint := orWord(`write a time with a unit (ms, s, m, h or d), such as "90s" or "1h30m"`, none)
		parsed, err := units.ParseDuration(fmt.Sprint(v.raw))
		if err != nil {
			return v.fail(hint, "%s is not a length of time", v.shown())
		}
		if parsed < minTimeout {
			return v.fail(hint, "%s is less than %s", v.shown(), minTimeout)
		}
		*target = parsed
		return nil
	}
}

func (v value) filePath() (string, error) {
	path, err := v.text()
	switch {
	case err != nil:
		return "", err
	case path == "" || len(path) > maxPathLength || strings.ContainsFunc(path, unicode.IsControl):
		return "", v.fail(fmt.Sprintf("a path has 1 to %d bytes and no control codes", maxPathLength), "%s is not a usable path", v.shown())
	case path != strings.TrimSpace(path):
		return "", v.fail("remove the space", "%s begins or ends with a space", v.shown())
	case strings.HasPrefix(path, "~") || strings.HasPrefix(path, "$") || strings.Contains(path, "*"):
		return "", v.fail("write the path in full; a folder covers everything below it", "~, variables and * are not expanded in %s", v.shown())
	}
	return filepath.Clean(path), nil
}

func absolutePath(target *string) reader {
	return func(v value) (err error) {
		if *target, err = v.filePath(); err == nil && !filepath.IsAbs(*target) {
			return v.fail("write the whole path, beginning with /", "%s is not an absolute path", v.shown())
		}
		return err
	}
}

// hostPath reads { path = "/srv", writable = true }, or "/srv" for read-only.
func hostPath(target *HostPath) reader {
	return func(v value) error {
		if _, isText := v.raw.(string); isText {
			return absolutePath(&target.Path)(v)
		}
		const hint = `write { path = "/srv/work", writable = true }`
		if _, isTable := v.raw.(map[string]any); !isTable {
			return v.fail(hint, "expected a path, found %s", v.shown())
		}
		err := keys{"path": absolutePath(&target.Path), "writable": boolean(&target.Writable)}.table(v)
		if err == nil && target.Path == "" {
			return v.fail(hint, "the path is missing")
		}
		return err
	}
}

func allowedPaths(mounts *Mounts) reader {
	return func(v value) error {
		var paths []HostPath
		if err := listOf(&paths, hostPath)(v); err != nil {
			return err
		}
		for _, path := range paths {
			mounts.allow(path)
		}
		if len(mounts.Allow) > maxListLength {
			return v.fail("allow a folder that holds several of them", "more than %d paths, with the inherited ones", maxListLength)
		}
		return nil
	}
}
