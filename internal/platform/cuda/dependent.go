package cuda

import (
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu/gpustream"
)

// With programmatic dependent launch, a kernel of a graph starts while the one before it still runs, and waits for that
// one before it touches memory. This hides most of the time between small kernels. It needs a variant of the kernel,
// which is derived from its PTX, so that eager launches and older GPUs run the code that they always did.

// prologue goes before a kernel's first use of memory. Every thread waits, so a kernel that has finished implies that all
// before it have. The next kernel starts only when all groups of this one have, and so cannot take their places.
const prologue = "\ngriddepcontrol.wait;\ngriddepcontrol.launch_dependents;\n"

// ownWait marks a module whose kernels call await_earlier_kernels of include/hopper.h, and so need no variant.
// They are dependent launches on a stream too.
const ownWait = "griddepcontrol.wait; // tenon"

// placedWaits are the comments of include/dependent.h, and what they become. A module that has them gets no prologue.
var placedWaits = strings.NewReplacer("// tenon: await", "griddepcontrol.wait;", "// tenon: admit", "griddepcontrol.launch_dependents;")

// maxDependentWaves limits the variant to launches that fill the GPU at most so many times.
// A longer one gains little, and keeps the read-only loads that the variant gives up.
const maxDependentWaves = 4

var dependentLaunchOff atomic.Bool

// DisableDependentLaunch gives the graphs that are built until restore is called only full edges. It is for tests and benchmarks.
func DisableDependentLaunch() (restore func()) {
	old := dependentLaunchOff.Swap(true)
	return func() { dependentLaunchOff.Store(old) }
}

// dependentFunction returns the variant that a node is to run, or nil if it runs its own function after a full edge.
func (d *Device) dependentFunction(n *gpustream.Node) *function {
	f, ok := n.Function.(*function)
	if !ok || !n.Own || d.capability < 90 || !hasEdgeData || d.needsFullEdges.Load() || dependentLaunchOff.Load() {
		return nil
	}
	if f.waits {
		return f
	}
	if n.Grid.Groups[0]*n.Grid.GroupSize[0] > maxDependentWaves*d.info.ComputeUnits*d.info.UnitItems {
		return nil
	}
	if variant := f.dependent(); variant != nil && variant.maxGroupSize >= f.maxGroupSize {
		return &function{entry: variant.entry, cluster: f.cluster}
	}
	return nil
}

// loadDependent returns nil if there is no variant, as when programs come from a blob and the driver has no compiler.
func (m *module) loadDependent(name string) *function {
	ptx, ok := dependentPTX(m.source.PTX)
	if !ok {
		return nil
	}
	program, err := m.device.Load(driver.Source{Name: m.source.Name + " for graphs", PTX: ptx})
	if err != nil {
		return nil
	}
	f, err := program.Function(name)
	if err != nil {
		return nil
	}
	return f.(*function)
}

var ptxPatterns = sync.OnceValue(func() (p struct{ oldVersion, oldTarget, header, early *regexp.Regexp }) {
	p.oldVersion = regexp.MustCompile(`\.version\s+[1-7]\.\d+`)
	p.oldTarget = regexp.MustCompile(`\.target\s+sm_[1-8]\d\b`)
	p.header = regexp.MustCompile(`^[^{;]*\{`)
	// A label, a branch, or a statement that need not wait: a declaration, arithmetic, or a prefetch to the coherent cache.
	p.early = regexp.MustCompile(`^\s*(?:([\w$]+):|(?:@\S+\s+)?(?:bra(?:\.uni)?\s+([\w$]+)\s*|(?:\.(?:reg|shared|local|pragma)\b|prefetch\.global\.L2\b|` +
		`(?:ld\.param|mov|cvta?|add|sub|mul|mad|div|rem|neg|abs|min|max|sh[lrf]|and|x?or|not|clz|popc|bf[ei]|prmt|se[tl]p)\.)[^;]*);)`)
	return p
})

// dependentPTX returns a module in which every kernel has the prologue. It reports false for one that it does not understand.
func dependentPTX(ptx string) (string, bool) {
	p, placed := ptxPatterns(), placedWaits.Replace(ptx)
	// A non-coherent load promises that its data is constant while the kernel runs. That is no longer so, and the
	// compiler would be free to move the load above the wait.
	parts := strings.Split(strings.ReplaceAll(withoutComments(placed), ".nc.", "."), ".entry")
	parts[0] = p.oldTarget.ReplaceAllString(p.oldVersion.ReplaceAllString(parts[0], ".version 8.0"), ".target sm_90")
	if placed != ptx {
		return strings.Join(parts, ".entry"), true
	}
	for i, kernel := range parts[1:] {
		end := len(p.header.FindString(kernel))
		if end == 0 {
			return "", false
		}
		end += placeOfWait(kernel[end:])
		parts[1+i] = kernel[:end] + prologue + kernel[end:]
	}
	return strings.Join(parts, ".entry"), true
}

// placeOfWait returns the last place in a kernel's body that every thread passes before it touches memory or ends.
// The index arithmetic before it, and its misses in the caches of code and parameters, overlap the earlier kernel.
func placeOfWait(body string) (place int) {
	passed, ahead := map[string]bool{}, map[string]bool{} // the labels so far, and those further on that branches go to
	for at := 0; ; {
		match := ptxPatterns().early.FindStringSubmatch(body[at:])
		if match == nil {
			return place
		}
		at += len(match[0])
		if label, target := match[1], match[2]; label != "" {
			passed[label] = true
			delete(ahead, label)
		} else if target != "" && !passed[target] {
			ahead[target] = true
		}
		if len(ahead) == 0 {
			place = at
		}
	}
}
