package opencl_test

import (
	"testing"

	"github.com/tenon/tenon/internal/testkit/gputest"
)

// go test runs only examples whose output is fixed, and these need a device. They exit on any error.
func TestExamples(t *testing.T) {
	gputest.Need(t, "opencl")
	Example_interop()
	ExampleImportPrograms()
}
