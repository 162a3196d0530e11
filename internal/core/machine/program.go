package machine

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
)

// programs finds a device's functions by their source. Failures are not kept, so they can be retried.
type programs struct {
	byAddress sync.Map // addressKey → driver.Function
	byText    sync.Map // textKey → *loadedFunction

	loading sync.Mutex
	loaded  map[driver.Source]driver.Program
}

type textKey struct {
	source driver.Source
	name   string
}

// An addressKey names a source by where its texts lie, so that a lookup does not read them.
// It keeps the texts alive, so no other can come to have their address.
type addressKey struct {
	ptx, openCL             *byte
	ptxLength, openCLLength int
	options, name           string
}

type loadedFunction struct {
	driver.Function
	addresses atomic.Int64 // at which its source has been seen
}

// maxAddresses bounds the copies of a source that are kept, since a caller may build it anew for each launch.
const maxAddresses = 4

// Function returns an entry point of a program, which it loads the first time. Later calls take no lock.
func (d *Device) Function(source driver.Source, name string) (driver.Function, error) {
	p := &d.programs
	address := addressKey{
		unsafe.StringData(source.PTX), unsafe.StringData(source.OpenCL), len(source.PTX), len(source.OpenCL), source.Options, name,
	}
	if f, ok := p.byAddress.Load(address); ok {
		return f.(driver.Function), nil
	}
	entry, ok := p.byText.Load(textKey{source, name})
	if !ok {
		f, err := d.loadFunction(source, name)
		if err != nil {
			return nil, err
		}
		entry, _ = p.byText.LoadOrStore(textKey{source, name}, &loadedFunction{Function: f})
	}
	f := entry.(*loadedFunction)
	if f.addresses.Add(1) <= maxAddresses {
		p.byAddress.Store(address, f.Function)
	}
	return f.Function, nil
}

func (d *Device) loadFunction(source driver.Source, name string) (driver.Function, error) {
	loader, ok := d.driver.(driver.Loader)
	if !ok {
		return nil, fmt.Errorf("%s runs no programs: %w", d, errors.ErrUnsupported)
	}
	p := &d.programs
	p.loading.Lock()
	defer p.loading.Unlock()
	program := p.loaded[source]
	if program == nil {
		var err error
		if program, err = loader.Load(source); err != nil {
			return nil, d.wrap("load "+source.Name, err)
		}
		if p.loaded == nil {
			p.loaded = map[driver.Source]driver.Program{}
		}
		p.loaded[source] = program
	}
	f, err := program.Function(name)
	if err != nil {
		return nil, d.wrap("find "+name+" in "+source.Name, err)
	}
	return f, nil
}
