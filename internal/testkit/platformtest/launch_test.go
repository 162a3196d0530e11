package platformtest

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/tensor"
)

func function(d *device.Device, name string) driver.Function {
	return check.Must(check.Must(d.Driver().(driver.Loader).Load(kernels)).Function(name))
}

// pointerTo lends x to launches on the default stream.
func pointerTo(x *tensor.Tensor) driver.Arg {
	return driver.Arg{Memory: check.Must(x.Storage(x.Device().Stream())).Buffer.Driver()}
}

func launcher(d *device.Device) driver.Launcher { return d.Stream().Driver().(driver.Launcher) }

func TestInfo(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		info := d.Info()
		t.Logf("%+v", info)
		if info.Model == "" || info.Driver == "" || info.Kind == "" || info.ComputeUnits < 1 || info.MaxGroupSize < 1 ||
			info.SharedMemory < 1024 || info.MaxAllocation < 1<<20 || info.MaxAllocation > info.Memory {
			t.Error("a fact is missing or implausible")
		}
		listed, _ := device.List()
		if !slices.ContainsFunc(listed, func(l device.Info) bool { return l.Name == info.Name && l.Model == info.Model }) {
			t.Errorf("List gives %v", listed)
		}
		check.Fails(t, check.ErrOf(device.Open(info.Platform+":99")), device.ErrUnavailable, info.Name)
	})
}

func TestLaunchCoversThreeAxes(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		cube := upload(d.Stream(), make([]uint32, 512))
		defer cube.Release()
		grid := driver.Grid{Groups: [3]int{2, 4, 8}, GroupSize: [3]int{4, 2}}
		check.OK(t, launcher(d).Launch(function(d, "mark"), grid, []driver.Arg{pointerTo(cube)}))
		want := make([]uint32, 512)
		for i := range want {
			want[i] = uint32(i/64<<16 | i/8%8<<8 | i%8)
		}
		wantWords(t, cube, want)
	})
}

func TestLaunchRefusesBadArguments(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		words := sequence(1, 1)
		x := upload(d.Stream(), words)
		defer x.Release()
		f, good := function(d, "scramble"), []driver.Arg{pointerTo(x), word(1)}
		most := f.MaxGroupSize()
		for name, err := range map[string]error{
			"no function":     launcher(d).Launch(nil, driver.Grid{}, good),
			"too few":         launcher(d).Launch(f, driver.Grid{}, good[:1]),
			"too many":        launcher(d).Launch(f, driver.Grid{}, append(good[:2:2], word(1))),
			"too wide":        launcher(d).Launch(f, driver.Grid{}, []driver.Arg{good[0], {Value: make([]byte, 16)}}),
			"empty":           launcher(d).Launch(f, driver.Grid{}, []driver.Arg{good[0], {Value: []byte{}}}),
			"negative grid":   launcher(d).Launch(f, driver.Grid{Groups: [3]int{-1}}, good),
			"large group":     launcher(d).Launch(f, driver.Grid{GroupSize: [3]int{most, 2}}, good),
			"too much shared": launcher(d).Launch(f, driver.Grid{SharedMemory: 1 << 30}, good),
		} {
			if !errors.Is(err, tensor.ErrArgument) {
				t.Errorf("%s: got %v, want ErrArgument", name, err)
			}
		}
		check.OK(t, launcher(d).Launch(f, driver.Grid{}, good))
		wantWords(t, x, scrambled(words, 1))
	})
}

func TestLoadErrors(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		loader := d.Driver().(driver.Loader)
		_, err := loader.Load(driver.Source{
			Name:   "broken",
			PTX:    ".version 8.0\n.target sm_75\n.address_size 64\n.entry f() { bra nowhere; }",
			OpenCL: "kernel void f() { nowhere = 1; }",
		})
		check.Contains(t, fmt.Sprint(err), "broken")
		if d.Info().Platform != "sycl" { // which gives no log
			check.Contains(t, fmt.Sprint(err), "nowhere")
		}
		check.Fails(t, check.ErrOf(loader.Load(driver.Source{Name: "blank"})), tensor.ErrArgument, "blank")
		check.Contains(t, fmt.Sprint(check.ErrOf(check.Must(loader.Load(kernels)).Function("absent"))), "absent")
	})
}

func TestLaunchAllocatesNothing(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) {
		x := upload(d.Stream(), sequence(1, 1))
		defer x.Release()
		f, l, args := function(d, "scramble"), launcher(d), []driver.Arg{pointerTo(x), word(0)}
		allocations := testing.AllocsPerRun(200, func() {
			args[1].Value[0] ^= 1
			check.OK(t, l.Launch(f, driver.Grid{}, args))
		})
		// The race detector makes sync.Pool drop a quarter of what it is given.
		if allocations > 0 && !raceEnabled() {
			t.Errorf("a launch allocates %v times", allocations)
		}
	})
}

func raceEnabled() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// churn has 64 goroutines allocate, launch, read and free, changing threads between the steps.
func churn(t *testing.T, devices ...*device.Device) {
	var group sync.WaitGroup
	for id := range 64 {
		group.Go(func() {
			d := devices[id%len(devices)]
			s := d.Stream()
			if id%3 == 0 {
				s = newStream(t, d)
			}
			for round := range 8 {
				words := sequence(64*(1+id%5), uint32(id))
				x := upload(s, words)
				runtime.Gosched()
				if err := scramble(s, x, uint32(id+round)); err != nil {
					t.Error(err)
				}
				runtime.Gosched()
				wantWords(t, x, scrambled(words, id+round))
				x.Release()
				if id == round {
					if err := d.Trim(); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	group.Wait()
}

func TestGoroutinesChangeThreads(t *testing.T) {
	eachPlatform(t, func(t *testing.T, d *device.Device) { churn(t, d) })
}
