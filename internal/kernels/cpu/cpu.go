// Package cpu registers the host's tuned kernels. An op has one for each CPU tier, so that Explain shows them all.
package cpu

import (
	"github.com/tenon/tenon/dispatch"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/kernels/movement"
)

var targets = func() (all [isa.Count]movement.Target) {
	for _, tier := range isa.Built() {
		all[tier] = movement.Target{Name: "cpu/" + tier.String(), Platform: "cpu", Priority: 100 * (1 + int(tier)), Features: tier.Features()}
	}
	return all
}()

// kernel returns a kernel of a tier that takes any views and every dtype.
func kernel[P any](tier isa.Tier, run func(*dispatch.Call, *P) error) dispatch.Kernel[P] {
	return movement.Kernel(targets[tier], run)
}

// withScratch is kernel for one whose scratch memory grows with its arguments, and so can be refused.
func withScratch[P any](tier isa.Tier, run func(*dispatch.Call, *P) error) dispatch.Kernel[P] {
	return kernel(tier, func(c *dispatch.Call, p *P) (err error) {
		defer hostmem.Catch(&err)
		return run(c, p)
	})
}

// unitKernel is withScratch for a matrix unit. It outranks its tier's kernel, and declines every call if the system refuses the unit.
// accepts may be nil. It is asked first, so that a program asks the system only for a unit that it has work for.
func unitKernel[P any](unit isa.Unit, accepts, run func(*dispatch.Call, *P) error) dispatch.Kernel[P] {
	k := withScratch(unit.Tier(), run)
	k.Name, k.Priority, k.Features = "cpu/"+unit.String(), k.Priority+10*int(unit), unit.Features()
	k.Accepts = func(c *dispatch.Call, p *P) error {
		if accepts != nil {
			if err := accepts(c, p); err != nil {
				return err
			}
		}
		return unit.Enable()
	}
	return k
}
