package nccl

import (
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
)

// Load would keep this failure for the rest of the process.
func TestAMissingLibraryIsNamed(t *testing.T) {
	t.Setenv("TENON_NCCL", "/missing/libnccl.so")
	check.Fails(t, load(), device.ErrUnavailable, "cannot load /missing/libnccl.so", "TENON_NCCL")
}
