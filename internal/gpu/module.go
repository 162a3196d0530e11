package gpu

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tenon/tenon/device/driver"
)

//go:embed include
var headers embed.FS

const defaultGroupSize = 256

// A Module is one source file under one set of macros. It is compiled whole when the first of its
// kernels is used, so it should be small.
type Module struct {
	Name    string   // unique; names its PTX file
	Files   fs.FS    // holds Source and the headers beside it
	Source  string   // a path in Files
	Defines []string // each "NAME" or "NAME=value"

	// GroupSize is the number of work-items in a group where the device allows it:
	// a power of two, or 0 for 256. A module for CUDA alone may have any.
	GroupSize int

	// Capability is the CUDA compute capability to build for, or 0 for 75. See also [Hopper].
	Capability int

	// Heavy says that a work-item does so much that even a small launch on a CPU needs optimised code.
	Heavy bool

	// NoContraction keeps CUDA's compilers from joining a multiply and an add. For OpenCL the source has a pragma.
	NoContraction bool

	// OpenCLOnly leaves the module without PTX, where few CUDA devices would use it. See [Queue.Has].
	OpenCLOnly bool

	// Assemble is set in a module that is made at run time, and so is not declared.
	// It returns the PTX for a device, and may read that of declared modules.
	Assemble func(info *driver.Info, embedded func(module string) (string, error)) (string, error)
}

// Define returns an element of [Module.Defines].
func Define(name string, value int) string { return name + "=" + strconv.Itoa(value) }

// DefineFlag is [Define] for a macro that is 1 or 0.
func DefineFlag(name string, set bool) string {
	if set {
		return name + "=1"
	}
	return name + "=0"
}

// A Kernel is an entry point of a module, on no particular device.
type Kernel struct {
	Module *Module
	name   string
	slot   int // its place in every Library's table
}

var declared struct {
	sync.Mutex
	modules []*Module
	kernels int
}

// Declare adds m to the modules for which PTX is generated. Call it while initialising a package.
func Declare(m Module) *Module {
	m.GroupSize = cmp.Or(m.GroupSize, defaultGroupSize)
	if m.OpenCLOnly {
		return &m
	}
	declared.Lock()
	defer declared.Unlock()
	declared.modules = append(declared.modules, &m)
	return &m
}

// Modules returns the modules declared so far.
func Modules() []*Module {
	declared.Lock()
	defer declared.Unlock()
	return slices.Clone(declared.modules)
}

// Kernel names an entry point of m. Call it once and keep the result.
func (m *Module) Kernel(name string) *Kernel {
	declared.Lock()
	defer declared.Unlock()
	declared.kernels++
	return &Kernel{Module: m, name: name, slot: declared.kernels - 1}
}

// CUDA returns m as one CUDA C++ text that includes nothing.
func (m *Module) CUDA() (string, error) { return m.expand("cuda.h", m.GroupSize) }

// OpenCL returns m as one OpenCL C text that includes nothing.
func (m *Module) OpenCL(groupSize int) (string, error) { return m.expand("opencl.h", groupSize) }

func (m *Module) expand(platformHeader string, groupSize int) (string, error) {
	e := expansion{files: m.Files, folder: path.Dir(m.Source), seen: map[string]bool{}}
	fmt.Fprintf(&e.text, "#define GROUP_SIZE %d\n", groupSize)
	for _, define := range m.Defines {
		fmt.Fprintf(&e.text, "#define %s\n", defineBody(define))
	}
	for _, name := range []string{platformHeader, "common.h", path.Base(m.Source)} {
		if err := e.include(name); err != nil {
			return "", fmt.Errorf("module %s: %w", m.Name, err)
		}
	}
	return e.text.String(), nil
}

func defineBody(define string) string {
	if name, value, ok := strings.Cut(define, "="); ok {
		return name + " " + value
	}
	return define + " 1"
}

// An expansion replaces each #include "name" with that file, the first time only
// and whatever #if surrounds it.
type expansion struct {
	files  fs.FS
	folder string
	seen   map[string]bool
	text   strings.Builder
}

func (e *expansion) include(name string) error {
	if e.seen[name] {
		return nil
	}
	e.seen[name] = true
	content, err := headers.ReadFile("include/" + name)
	if err != nil {
		if content, err = fs.ReadFile(e.files, path.Join(e.folder, name)); err != nil {
			return err
		}
	}
	fmt.Fprintf(&e.text, "#line 1 %q\n", name)
	for i, line := range strings.Split(string(content), "\n") {
		line = strings.TrimSuffix(line, "\r")
		rest, isInclude := strings.CutPrefix(line, `#include "`)
		if !isInclude {
			e.text.WriteString(line + "\n")
			continue
		}
		inner, _, _ := strings.Cut(rest, `"`)
		if err := e.include(inner); err != nil {
			return err
		}
		fmt.Fprintf(&e.text, "#line %d %q\n", i+2, name)
	}
	return nil
}
