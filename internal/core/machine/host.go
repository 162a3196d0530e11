package machine

import (
	"runtime"
	"sync"

	"github.com/klauspost/cpuid/v2"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
)

// hostPlatform is the name of the host, and of its platform.
const hostPlatform = "cpu"

var host = newHost()

// Host returns the host.
func Host() *Device { return host }

func newHost() *Device {
	d := &Device{name: hostPlatform, platform: hostPlatform, info: sync.OnceValue(describeHost)}
	d.pool.device = d
	d.stream = &Stream{device: d, work: inlineWork{}, inline: true}
	return d
}

func describeHost() driver.Info {
	model := cpuid.CPU.BrandName
	if model == "" {
		model = runtime.GOARCH
	}
	return driver.Info{
		Model:        model,
		Driver:       runtime.Version() + " " + isa.Best().String(),
		Kind:         driver.CPU,
		Features:     isa.Features(),
		Memory:       hostmem.Capacity(),
		ComputeUnits: runtime.NumCPU(),
	}
}
