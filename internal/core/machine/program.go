package machine

import (
	"errors"
	"fmt"
	"sync"

	"github.com/tenon/tenon/device/driver"
)

// programs holds the users' programs that a device has loaded. Failures are not kept, so they can be retried.
type programs struct {
	functions sync.Map // functionKey → driver.Function

	loading sync.Mutex
	loaded  map[driver.Source]driver.Program
}

type functionKey struct {
	source driver.Source
	name   string
}

// Function returns an entry point of a program, which it loads the first time.
func (d *Device) Function(source driver.Source, name string) (driver.Function, error) {
	p := &d.programs
	if f, ok := p.functions.Load(functionKey{source, name}); ok {
		return f.(driver.Function), nil
	}
	loader, ok := d.driver.(driver.Loader)
	if !ok {
		return nil, fmt.Errorf("%s runs no programs: %w", d, errors.ErrUnsupported)
	}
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
	p.functions.Store(functionKey{source, name}, f)
	return f, nil
}
