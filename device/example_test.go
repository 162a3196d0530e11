package device_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/tenon/tenon/device"
)

func ExampleList() {
	devices, _ := device.List() // the error says why a platform has no device; the list is still whole
	fmt.Println(devices[0].Name, devices[0].Kind)
	// Output: cpu cpu
}

func ExampleOpen() {
	d, err := device.Open("cuda:99")
	if errors.Is(err, device.ErrUnavailable) {
		d = device.Host()
	}
	fmt.Println(d)
	// Output: cpu
}

// A stream runs its work in order, while the caller carries on.
func ExampleStream() {
	s, err := device.Host().NewStream()
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	for _, word := range []string{"first", "second"} {
		if err := s.Callback(func() { fmt.Println(word) }); err != nil {
			fmt.Println(err)
		}
	}
	fmt.Println(s.Sync())
	// Output:
	// first
	// second
	// <nil>
}
