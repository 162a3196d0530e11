package machine

import (
	"errors"
	"slices"
	"testing"

	"github.com/tenon/tenon/device/driver"
)

// A refusingGPU is a platform that notes the attempts to open its one device.
type refusingGPU struct {
	name  string
	tried *[]string
}

func (refusingGPU) Count() (int, error)               { return 1, nil }
func (refusingGPU) Describe(int) (driver.Info, error) { return driver.Info{Kind: driver.GPU}, nil }
func (g refusingGPU) Open(int) (driver.Device, error) {
	*g.tried = append(*g.tried, g.name)
	return nil, errors.ErrUnsupported
}

func TestBestTriesSYCLAfterNativePlatforms(t *testing.T) {
	want := []string{"cuda", "opencl", "vulkan", "sycl"}
	var tried []string
	for _, name := range want {
		Register(name, refusingGPU{name, &tried})
		defer platforms.Delete(name)
	}
	if best := Best(); best != host || !slices.Equal(tried, want) {
		t.Errorf("Best tried %v and gave %v, want %v and the host", tried, best, want)
	}
}
