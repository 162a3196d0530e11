// Package kernelcache keeps a device's compiled programs: in memory, on disk, and in blobs that users store.
package kernelcache

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/device/driver"
)

// A Compiler makes programs for one device.
type Compiler interface {
	// Compile builds a program from its source. It reports false if the driver had the code cached.
	Compile(src driver.Source) (p Program, compiled bool, err error)

	// Restore builds a program from what its Binary method returned, with no compiler.
	Restore(src driver.Source, code []byte) (Program, error)
}

// A Program is a loaded program that can give up its code.
// The cache asks it for one function at a time, and keeps each.
type Program interface {
	driver.Program
	Binary() ([]byte, error)
	Close() error
}

// A Target says what code was compiled for.
type Target struct {
	Device string // code for one device suits all with the same text here
	Driver string

	// DriverCaches says that the driver has a cache of its own, and that Binary compiles all over again.
	// Programs then go to disk only if the user names a folder.
	DriverCaches bool
}

// A Cache loads each program once, from the cheapest place that has it.
type Cache struct {
	compiler Compiler
	target   Target
	folder   folder
	compiles atomic.Int64

	mu       sync.Mutex
	entries  map[digest]*entry
	imported map[digest][]byte
}

type digest = [sha256.Size]byte

// An entry has its own lock, so that a slow compile holds up only those who need its result.
type entry struct {
	mu        sync.Mutex
	program   Program
	name      string
	functions map[string]driver.Function
}

// Function implements [driver.Program].
func (e *entry) Function(name string) (driver.Function, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.functions[name] == nil {
		f, err := e.program.Function(name)
		if err != nil {
			return nil, fmt.Errorf("function %q of %q: %w", name, e.name, err)
		}
		e.functions[name] = f
	}
	return e.functions[name], nil
}

// New returns an empty cache over the folder that the environment names.
func New(compiler Compiler, target Target) *Cache {
	return &Cache{
		compiler: compiler,
		target:   target,
		folder:   chooseFolder(target),
		entries:  map[digest]*entry{},
		imported: map[digest][]byte{},
	}
}

// Compiles returns how many programs have been built from source.
func (c *Cache) Compiles() int { return int(c.compiles.Load()) }

// Load returns the program for src, which must hold only the text that the compiler reads.
func (c *Cache) Load(src driver.Source) (driver.Program, error) {
	key := digestOf(src.PTX+src.OpenCL, src.Options)
	c.mu.Lock()
	e, imported := c.entries[key], c.imported[key]
	if e == nil {
		e = &entry{name: src.Name, functions: map[string]driver.Function{}}
		c.entries[key] = e
	}
	c.mu.Unlock()

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.program == nil {
		program, err := c.obtain(src, key, imported)
		if err != nil {
			return nil, err
		}
		e.program = program
	}
	return e, nil
}

func (c *Cache) obtain(src driver.Source, key digest, imported []byte) (Program, error) {
	var refusal error
	if imported != nil {
		program, err := c.compiler.Restore(src, imported)
		if err == nil {
			return program, nil
		}
		refusal = fmt.Errorf("the driver refuses the imported code: %w", err)
	}
	disk, name := c.folder, digestOf(string(key[:]), c.target.Device, c.target.Driver)
	if readsFiles(src) {
		disk = noFolder
	}
	if code := disk.read(name); code != nil {
		if program, err := c.compiler.Restore(src, code); err == nil {
			return program, nil
		}
	}
	program, compiled, err := c.compiler.Compile(src)
	if err != nil {
		return nil, errors.Join(err, refusal)
	}
	if compiled {
		c.compiles.Add(1)
	}
	disk.write(name, program.Binary)
	return program, nil
}

// readsFiles reports whether the program depends on headers, whose changes its key would not show.
func readsFiles(src driver.Source) bool {
	return includeLine().MatchString(src.OpenCL)
}

var includeLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*#\s*include`) })

// digestOf hashes each part after its length. Blobs hold the results, so it must never change.
func digestOf(parts ...string) digest {
	h := sha256.New()
	for _, part := range parts {
		h.Write(binary.LittleEndian.AppendUint64(nil, uint64(len(part))))
		h.Write([]byte(part))
	}
	return digest(h.Sum(nil))
}

// loaded returns the programs that are ready.
func (c *Cache) loaded() map[digest]Program {
	c.mu.Lock()
	entries := maps.Clone(c.entries)
	c.mu.Unlock()
	programs := map[digest]Program{}
	for key, e := range entries {
		e.mu.Lock()
		if e.program != nil {
			programs[key] = e.program
		}
		e.mu.Unlock()
	}
	return programs
}

// Close unloads every program.
func (c *Cache) Close() error {
	var err error
	for _, program := range c.loaded() {
		err = errors.Join(err, program.Close())
	}
	return err
}
