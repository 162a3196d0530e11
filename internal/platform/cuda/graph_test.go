package cuda

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/gpu/ptx"
	expect "github.com/tenon/tenon/internal/testkit/check"
)

// The numbers are what a C compiler gives for cuda.h.
func TestGraphStructsHaveTheDriversLayout(t *testing.T) {
	var p kernelNodeParams
	var e edgeData
	var c launchConfig
	expect.Equal(t, "the layout of a launch", [...]uintptr{unsafe.Offsetof(c.stream), unsafe.Offsetof(c.count), unsafe.Sizeof(c.attributes[0])}, [...]uintptr{32, 48, 72})
	expect.Equal(t, "the layout of a kernel node", [...]uintptr{unsafe.Offsetof(p.grid), unsafe.Offsetof(p.args), unsafe.Sizeof(p)}, [...]uintptr{8, 40, 72})
	expect.Equal(t, "the layout of an edge", [...]uintptr{unsafe.Offsetof(e.toPort), unsafe.Offsetof(e.kind), unsafe.Sizeof(e)}, [...]uintptr{1, 2, 8})
}

func TestDependentPTXWaitsOnEveryPathToMemoryOrTheEnd(t *testing.T) {
	const module = `.version 7.0 .target sm_75 // .entry a() {
.func helper() { ret; }
.entry a(.param .u64 p) .maxntid 32 { .reg .b64 %r; ld.param.u64 %r, [p]; ld.global.nc.u64 %r, [%r]; }
.entry b() { /* } */ L: mov.b64 %r, 0; @%p bra L; @%p bra M; add.s32 %r, 1; M: ld.global.u64 %r, [%r]; }
.entry e() { mov.b64 %r, 0; @!%p bra $M; ld.global.u64 %r, [%r]; $M: ret; }
.entry d() { prefetch.global.L2 [%r]; prefetch.global.L1 [%r]; }
.entry c() { mov.b64 %r, 0; @%p ret; }`
	want := strings.ReplaceAll(`.version 8.0 .target sm_90 .func helper() { ret; }
.entry a(.param .u64 p) .maxntid 32 { .reg .b64 %r; ld.param.u64 %r, [p]; WAIT ld.global.u64 %r, [%r]; }
.entry b() { L: mov.b64 %r, 0; @%p bra L; @%p bra M; add.s32 %r, 1; M: WAIT ld.global.u64 %r, [%r]; }
.entry e() { mov.b64 %r, 0; WAIT @!%p bra $M; ld.global.u64 %r, [%r]; $M: ret; }
.entry d() { prefetch.global.L2 [%r]; WAIT prefetch.global.L1 [%r]; }
.entry c() { mov.b64 %r, 0; WAIT @%p ret; }`, "WAIT", prologue)
	got, _ := dependentPTX(module)
	expect.Equal(t, "the variant", strings.Join(strings.Fields(got), " "), strings.Join(strings.Fields(want), " "))

	got, _ = dependentPTX(".version 8.3 .target sm_90a")
	expect.Equal(t, "a newer module's header", strings.TrimSpace(got), ".version 8.3 .target sm_90a")
	_, ok := dependentPTX(".extern .entry a(); .entry b() { ret; }")
	expect.Equal(t, "whether a declaration is understood", ok, false)
}

// A variant is a second module, so it would not see what the first has written to a global variable.
func TestEveryModuleHasAVariant(t *testing.T) {
	files := os.DirFS("../../gpu/ptx/modules")
	names := expect.Must(fs.Glob(files, "*"+ptx.Suffix))
	expect.Equal(t, "whether there are modules", len(names) > 0, true)
	for _, name := range names {
		text := expect.Must(ptx.Read(files, name))
		if strings.Contains(text, ownWait) && (strings.Contains(text, ".nc.") || strings.Count(text, ownWait) < strings.Count(text, ".entry")) {
			t.Errorf("%s has a load that may pass its wait, or a kernel with none", name)
		}
		variant, ok := dependentPTX(text)
		if !ok || strings.Contains(variant, "ldu.") || strings.Contains(variant, ".nc.") {
			t.Errorf("%s has no variant whose loads follow its waits", name)
		}
		placesItsOwn := placedWaits.Replace(text) != text
		for i, kernel := range strings.Split(variant, ".entry")[1:] {
			if placesItsOwn && !strings.Contains(kernel, "griddepcontrol.wait;") || !placesItsOwn && strings.Count(kernel, prologue) != 1 {
				t.Errorf("kernel %d of the variant of %s does not wait", i, name)
			}
		}
		for line := range strings.Lines(variant) {
			if strings.HasPrefix(line, ".global") && !strings.Contains(line, "=") {
				t.Errorf("%s has a variable that is not a table: %s", name, line)
			}
		}
	}
}
