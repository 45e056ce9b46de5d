package profiles

import "testing"

func TestKeepingCountsOnlyInSettings(t *testing.T) {
	config, asked := &Config{}, Keeping{Suspension: `/var/lib/a "b"`, SuspendsIdle: true, From: "/var/lib/c"}
	settings := asked.Before(Overrides{}.Extend(Default))
	if profile, err := config.Select(Selection{Settings: settings}); err != nil || profile.Keeping != asked {
		t.Fatalf("got %+v, %v", profile, err)
	}
	if _, err := config.ParseProfile("own.toml", settings); err == nil {
		t.Fatal("a profile's file can name an image")
	}
}
