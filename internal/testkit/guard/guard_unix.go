//go:build linux || darwin

package guard

import (
	"errors"
	"syscall"
)

func mapPages(size int) ([]byte, func() error, error) {
	page := syscall.Getpagesize()
	all, err := syscall.Mmap(-1, 0, size+2*page, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return nil, nil, err
	}
	free := func() error { return syscall.Munmap(all) }
	inner := all[page : page+size : page+size]
	if err := syscall.Mprotect(inner, syscall.PROT_READ|syscall.PROT_WRITE); err != nil {
		return nil, nil, errors.Join(err, free())
	}
	return inner, free, nil
}
