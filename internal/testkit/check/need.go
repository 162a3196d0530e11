package check

import (
	"os"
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
