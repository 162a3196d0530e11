package main

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/gputest"
)

func TestLearnsTheSpirals(t *testing.T) {
	gputest.On(t, []string{"cpu", "cuda"}, func(t *testing.T, d *device.Device) {
		var out strings.Builder
		accuracy, err := run(&out, d)
		if check.OK(t, err); accuracy < 0.97 {
			t.Errorf("the accuracy is %v, want 0.97 or more:\n%s", accuracy, &out)
		}
	})
}
