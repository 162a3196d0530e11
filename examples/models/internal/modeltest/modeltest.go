// Package modeltest finds what the tests need. What is missing skips a test, unless TENON_REQUIRE names it.
package modeltest

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"example.com/models/hub"

	"github.com/tenon/tenon/device"
)

func need(t *testing.T, what string, err error) {
	t.Helper()
	switch {
	case err == nil:
	case slices.Contains(strings.Split(os.Getenv("TENON_REQUIRE"), ","), what):
		t.Fatal(err)
	default:
		t.Skip(err)
	}
}

// File downloads a file if it must, and returns its path. Its name in TENON_REQUIRE is "weights".
func File(t *testing.T, repository, name string) string {
	t.Helper()
	path, err := hub.Fetch(t.Context(), repository, name, io.Discard)
	need(t, "weights", err)
	return path
}

// On runs a subtest on the first device of each platform.
func On(t *testing.T, platforms []string, test func(*testing.T, *device.Device)) {
	for _, platform := range platforms {
		t.Run(platform, func(t *testing.T) {
			d, err := device.Open(platform)
			need(t, platform, err)
			test(t, d)
		})
	}
}

// Must returns v. It panics on an error, which fails the test with the line that made the call.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
