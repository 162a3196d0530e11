package opencl

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
)

func TestDeviceOrder(t *testing.T) {
	const accelerator, custom, isDefault = 1 << 3, 1 << 4, 1
	var all []hardware
	for id, bits := range []uint64{deviceTypeCPU, accelerator, deviceTypeGPU | isDefault, custom, deviceTypeAll, deviceTypeGPU} {
		all = append(all, hardware{id: uintptr(id), info: driver.Info{Kind: kindOf(bits)}})
	}
	sortByKind(all)
	var got []uintptr
	for _, h := range all {
		got = append(got, h.id)
	}
	if want := []uintptr{2, 5, 1, 3, 0, 4}; !slices.Equal(got, want) {
		t.Errorf("got the order %v, want %v", got, want)
	}
}

func TestUsableVersions(t *testing.T) {
	for version, want := range map[string]bool{"OpenCL 1.1 Mesa": false, "": false, "OpenCL 1.2 ": true, "OpenCL 3.0 CUDA": true} {
		err := hardware{version: version, littleEndian: true, hasLong: true}.usable()
		explained := errors.Is(err, errs.ErrUnavailable) && strings.Contains(err.Error(), version)
		if want && err != nil || !want && !explained {
			t.Errorf("%q gives %v", version, err)
		}
	}
}

func TestADeviceWithoutLongDoesNotOpen(t *testing.T) {
	if !hasLong("FULL_PROFILE", nil) || !hasLong("EMBEDDED_PROFILE", []string{"cles_khr_int64"}) {
		t.Error("a device with 64-bit integers is said to lack them")
	}
	_, err := open(hardware{version: "OpenCL 3.0", littleEndian: true, hasLong: hasLong("EMBEDDED_PROFILE", []string{"cl_khr_fp16"})})
	if !errors.Is(err, errs.ErrUnavailable) || !strings.Contains(err.Error(), "64-bit integers") {
		t.Errorf("opening gives %v", err)
	}
}

func TestAllocationFailuresAreOutOfMemory(t *testing.T) {
	const invalidValue = -30
	for s, want := range map[status]bool{
		allocationFailure: true, outOfResources: true, outOfHostMemory: true, invalidBufferSize: true, invalidValue: false,
	} {
		if err := asOutOfMemory(check(&clCreateBuffer, s)); errors.Is(err, driver.ErrOutOfMemory) != want {
			t.Errorf("%v: out of memory is %v, want %v", err, !want, want)
		}
	}
}
