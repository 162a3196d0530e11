package main

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
)

func TestFindsTheSources(t *testing.T) {
	gputest.On(t, []string{"cpu", "cuda"}, func(t *testing.T, d *device.Device) {
		var out strings.Builder
		check.OK(t, run(&out, d))
		check.Contains(t, out.String(), "[[-9.0  2.0]\n [-3.0 -7.0]\n [ 1.0  8.0]\n [ 7.0 -1.0]]")
	})
}
