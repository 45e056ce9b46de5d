package profiles

import (
	"fmt"
	"strings"

	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/internal/units"
)

// reviewKey counts in Selection.Settings alone, since it names folders that the shim writes.
const reviewKey = "review"

// MinReviewSize is the least room for a review.
const MinReviewSize = units.MiB

// Review makes read-only mounts take writes, which are kept aside.
type Review struct {
	Folders []ReviewedFolder
	// Size bounds all that is kept.
	Size units.Size
}

// ReviewedFolder is one mount of a Review.
type ReviewedFolder struct {
	// Target is the mount's place inside, and Store the host's folder for its writes.
	Target, Store string
}

func (r Review) toml() string {
	if len(r.Folders) == 0 {
		return ""
	}
	var folders []string
	for _, f := range r.Folders {
		folders = append(folders, fmt.Sprintf("{ target = %s, store = %s }", tomltext.Quote(f.Target), tomltext.Quote(f.Store)))
	}
	return fmt.Sprintf("%s = { size = %s, folders = [%s] }\n", reviewKey, tomlSize(r.Size, none), strings.Join(folders, ", "))
}

// takeReview removes reviewKey.
func takeReview(settings value) (r Review, err error) {
	given, found := settings.lookup(reviewKey)
	if !found {
		return r, nil
	}
	table, _ := settings.raw.(map[string]any)
	delete(table, given.key)
	folder := func(f *ReviewedFolder) reader {
		return keys{"target": absolutePath(&f.Target), "store": absolutePath(&f.Store)}.table
	}
	err = keys{"size": size(&r.Size, MinReviewSize, ""), "folders": listOf(&r.Folders, folder)}.table(given)
	return r, err
}
