package check

import (
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// Need skips the test if err says why something is missing, or fails it if TENON_REQUIRE names that.
func Need(t testing.TB, name string, err error) {
	t.Helper()
	if err != nil && !slices.Contains(strings.Split(os.Getenv("TENON_REQUIRE"), ","), name) {
		t.Skip(err)
	}
	OK(t, err)
}

// SkipUnderRace skips a test that counts allocations, if the race detector is on.
func SkipUnderRace(t testing.TB) {
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
}
