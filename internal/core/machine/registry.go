package machine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
)

type platform struct {
	driver  driver.Platform
	count   func() (int, error)
	opening sync.Mutex
}

var (
	platforms sync.Map // name → *platform
	opened    sync.Map // name → *Device
)

// Register adds a platform. It panics if the name is malformed or taken.
func Register(name string, p driver.Platform) {
	if p == nil || !validPlatformName(name) {
		panic(fmt.Sprintf("device: cannot register %v as platform %q", p, name))
	}
	if _, taken := platforms.LoadOrStore(name, &platform{driver: p, count: sync.OnceValues(p.Count)}); taken {
		panic(fmt.Sprintf("device: platform %q is registered twice", name))
	}
}

func validPlatformName(name string) bool {
	return name != "" && name != hostPlatform && !strings.ContainsAny(name, ":, \t\n")
}

// Open returns the device with a name such as "cuda:1". A platform's name alone means its device 0.
func Open(name string) (*Device, error) {
	if name == hostPlatform || name == hostPlatform+":0" {
		return host, nil
	}
	if d, ok := opened.Load(name); ok {
		return d.(*Device), nil
	}
	platformName, indexText, hasIndex := strings.Cut(name, ":")
	index, err := 0, error(nil)
	if hasIndex {
		index, err = strconv.Atoi(indexText)
	}
	if err != nil || index < 0 || platformName == "" {
		return nil, &openError{name, errs.Argumentf(`want a name such as "cpu" or "cuda:0"`)}
	}
	d, err := openIndex(platformName, index)
	if err != nil {
		return nil, &openError{name, err}
	}
	if !hasIndex {
		opened.Store(name, d)
	}
	return d, nil
}

func openIndex(platformName string, index int) (*Device, error) {
	if platformName == hostPlatform {
		return nil, errors.New("the host is the only cpu device")
	}
	entry, ok := platforms.Load(platformName)
	if !ok {
		return nil, fmt.Errorf("platform %q is not linked into this program%s", platformName, ImportHint(platformName))
	}
	p := entry.(*platform)
	count, err := p.count()
	if err != nil {
		return nil, err
	}
	if index >= count {
		return nil, fmt.Errorf("platform %s has %d device(s)", platformName, count)
	}

	p.opening.Lock()
	defer p.opening.Unlock()
	name := deviceName(platformName, index)
	if d, ok := opened.Load(name); ok {
		return d.(*Device), nil
	}
	drv, err := p.driver.Open(index)
	if err != nil {
		return nil, err
	}
	d, err := newDevice(platformName, name, drv)
	if err == nil {
		opened.Store(name, d)
	}
	return d, err
}

func deviceName(platform string, index int) string { return platform + ":" + strconv.Itoa(index) }

// ImportHint returns a clause that names the import which adds one of Tenon's own platforms, or "".
func ImportHint(platform string) string {
	if platform != "cuda" && platform != "opencl" && platform != "sycl" {
		return ""
	}
	return fmt.Sprintf(` (add: import _ "github.com/tenon/tenon/ops/%s")`, platform)
}

// An openError lists the devices only when it is printed: that loads every driver.
type openError struct {
	name  string
	cause error
}

func (e *openError) Unwrap() []error { return []error{errs.ErrUnavailable, e.cause} }

func (e *openError) Error() string {
	found, _ := List()
	names := make([]string, len(found))
	for i, entry := range found {
		names[i] = entry.Name
	}
	return fmt.Sprintf("device %q is unavailable: %v; the devices are %s", e.name, e.cause, strings.Join(names, ", "))
}

// Adopt makes a Device of one that the driver opened outside the registry.
func Adopt(platform string, drv driver.Device) (*Device, error) {
	if drv == nil || !validPlatformName(platform) {
		return nil, errs.Argumentf("device: cannot adopt %v as a device of platform %q", drv, platform)
	}
	d, err := newDevice(platform, platform, drv)
	if err != nil {
		return nil, err
	}
	d.adopted, d.name = true, fmt.Sprintf("%s:adopted%d", platform, d.id)
	opened.Store(d.name, d)
	return d, nil
}

func forget(d *Device) { opened.Delete(d.name) }

// An Entry describes a device that may not be open.
type Entry struct {
	Name, Platform string
	driver.Info
}

// List describes the host and then every platform's devices, by platform name.
// The error says why any platform has none.
func List() ([]Entry, error) {
	found := []Entry{{host.name, host.platform, host.Info()}}
	var problems []error
	for _, name := range platformNames() {
		entries, reasons := listPlatform(name)
		found, problems = append(found, entries...), append(problems, reasons...)
	}
	return found, errors.Join(problems...)
}

func platformNames() (names []string) {
	for name := range platforms.Range {
		names = append(names, name.(string))
	}
	slices.Sort(names)
	return names
}

func listPlatform(name string) (found []Entry, problems []error) {
	entry, _ := platforms.Load(name)
	p := entry.(*platform)
	count, err := p.count()
	if err == nil && count == 0 {
		err = errors.New("no device was found")
	}
	if err != nil {
		return nil, []error{errs.Newf(errs.ErrUnavailable, "%s: %w", name, err)}
	}
	for index := range count {
		if info, err := p.driver.Describe(index); err != nil {
			problems = append(problems, errs.Newf(errs.ErrUnavailable, "%s: %w", deviceName(name, index), err))
		} else {
			found = append(found, Entry{deviceName(name, index), name, info})
		}
	}
	return found, problems
}

// Best returns the first GPU that opens, or else the host. It loads no driver after the one that it takes.
func Best() *Device {
	names := platformNames()
	if i := slices.Index(names, "sycl"); i >= 0 {
		names = append(slices.Delete(names, i, i+1), "sycl") // it is a layer over the hardware's own platform
	}
	for _, name := range names {
		found, _ := listPlatform(name)
		for _, entry := range found {
			if entry.Kind != driver.GPU {
				continue
			}
			if d, err := Open(entry.Name); err == nil {
				return d
			}
		}
	}
	return host
}
