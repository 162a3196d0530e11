// Package errs holds the sentinel errors that several public packages export.
package errs

import (
	"errors"
	"fmt"
)

// The public packages document these.
var (
	ErrArgument    = errors.New("invalid argument")
	ErrReleased    = errors.New("tensor was released")
	ErrUnavailable = errors.New("device unavailable")
	ErrOutOfMemory = errors.New("out of memory")
	ErrClosed      = errors.New("already closed")
	ErrNoKernel    = errors.New("no kernel")
	ErrStrict      = errors.New("strict call needs a copy")
)

// Newf returns an error that matches kind under errors.Is, without kind's text in its message.
func Newf(kind error, format string, args ...any) error {
	return &kindError{kind: kind, detail: fmt.Errorf(format, args...)}
}

// Argumentf returns an error that matches ErrArgument.
func Argumentf(format string, args ...any) error {
	return Newf(ErrArgument, format, args...)
}

type kindError struct {
	kind   error
	detail error
}

func (e *kindError) Error() string   { return e.detail.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.detail} }
