package nccl

import (
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/internal/testkit/check"
)

func TestAMissingLibraryIsNamed(t *testing.T) {
	t.Setenv("TENON_NCCL", "/missing/libnccl.so")
	check.Fails(t, Load(), device.ErrUnavailable, "cannot load /missing/libnccl.so", "TENON_NCCL")
}
