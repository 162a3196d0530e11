package driver_test

import (
	"errors"
	"fmt"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/device/driver"
)

// board is a platform whose library is not installed.
type board struct{}

var errNoLibrary = errors.New("libboard.so is missing")

func (board) Count() (int, error)               { return 0, errNoLibrary }
func (board) Describe(int) (driver.Info, error) { return driver.Info{}, errNoLibrary }
func (board) Open(int) (driver.Device, error)   { return nil, errNoLibrary }

func init() { device.Register("board", board{}) }

// A platform that cannot work costs a program nothing, and says why when it is asked for.
// The folder examples/plugin/toy has a whole platform.
func ExamplePlatform() {
	fmt.Println(device.Best())
	_, err := device.List()
	fmt.Println(err)
	// Output:
	// cpu
	// board: libboard.so is missing
}
