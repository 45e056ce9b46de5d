package profiles

import (
	"fmt"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestOnlySettingsNameAReview(t *testing.T) {
	config := load(t, map[string]string{"config.toml": "version = 1\n"})
	changes := Overrides{Review: Review{Size: 1<<30 + 1, Folders: []ReviewedFolder{{"/workspace", `/var/lib/a "b"`}, {"/repo/.git", "/var/lib/c"}}}}
	amended, err := config.Amend(parse(t, "version = 1\n"), "job.toml", changes)
	assert.NoError(t, err)
	for _, settings := range [][]byte{changes.Extend(""), amended} {
		profile, err := config.Select(Selection{Settings: settings})
		assert.NoError(t, err)
		assert.Equal(t, "the review", fmt.Sprint(profile.Review), fmt.Sprint(changes.Review))
	}
	plain, err := config.Select(Selection{})
	assert.NoError(t, err)
	assert.Equal(t, "the next sandbox's folders", len(plain.Review.Folders), 0)
	_, err = config.ParseProfile("job.toml", changes.Extend(""))
	wantError(t, err, `unknown key "review"`)
}
