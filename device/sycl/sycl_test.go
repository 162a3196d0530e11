package sycl_test

import (
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
)

// go test runs only examples whose output is fixed, and this one needs a device. It exits on any error.
func TestExamples(t *testing.T) {
	check.Need(t, "sycl", check.ErrOf(device.Open("sycl")))
	Example_interop()
}
