package sycl

import (
	"testing"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/testkit/check"
)

func TestDevicesThatCannotRunTheKernelsComeLastWithTheirReason(t *testing.T) {
	all := []hardware{
		{info: driver.Info{Model: "Arc", Kind: driver.GPU}, backend: backendLevelZero, hasUSM: true},
		{info: driver.Info{Model: "Old", Kind: driver.GPU}, backend: backendOpenCL},
		{info: driver.Info{Model: "Xeon", Kind: driver.CPU}, backend: backendOpenCL, hasUSM: true},
		{info: driver.Info{Model: "Arc", Kind: driver.GPU}, backend: backendOpenCL, hasUSM: true},
	}
	sortByPreference(all)
	installed := installedDevices
	defer func() { installedDevices = installed }()
	installedDevices = func() ([]hardware, error) { return all, nil }
	device.Register("sycl", Platform{})

	listed, err := device.List()
	check.Equal(t, "the usable devices", len(listed), 3)
	check.Equal(t, "the first two", listed[1].Model+" "+listed[2].Model, "Arc Xeon")
	check.Fails(t, err, device.ErrUnavailable, "sycl:2: Arc is on SYCL's Level Zero backend, which cannot build", "sycl:3: Old has no unified")
	check.Fails(t, check.ErrOf(device.Open("sycl:2")), device.ErrUnavailable, "Level Zero")
}
