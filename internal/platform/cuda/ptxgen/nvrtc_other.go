//go:build !linux || !amd64

package main

import "errors"

func openNVRTC(string) (compiler, error) {
	return nil, errors.New("generating PTX needs linux/amd64")
}
