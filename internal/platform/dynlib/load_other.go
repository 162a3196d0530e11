//go:build !((linux || darwin || windows) && !android && !ios && (amd64 || arm64))

package dynlib

import (
	"errors"
	"runtime"
)

var errNoLoader = errors.New("libraries cannot be loaded on " + runtime.GOOS + "/" + runtime.GOARCH)

func open(string) (uintptr, error) { return 0, errNoLoader }

func lookup(uintptr, string) (uintptr, error) { return 0, errNoLoader }

// call is unreachable, since no library opens.
func call(uintptr, []uintptr) uintptr { panic(errNoLoader) }

// Callback is unreachable too.
func Callback(func(uintptr) uintptr) uintptr { panic(errNoLoader) }
