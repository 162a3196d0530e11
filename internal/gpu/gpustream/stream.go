// Package gpustream completes a bare CUDA stream or OpenCL queue with what the two have in common:
// the launcher, strided copies, graphs, and being held up by the host.
//
// A hold never reaches the driver. Work behind it waits in a backlog on the host instead.
// A stream that is blocked on the device would deadlock with whatever waits for the whole device,
// as loading a module, freeing memory and sharing a hardware queue all can.
package gpustream

import (
	"cmp"
	"errors"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/hostmem"
	"github.com/tenon/tenon/internal/gpu"
)

// Native is a platform's own stream.
type Native interface {
	driver.Stream
	driver.Launcher
	driver.PinnedCopier
	driver.PeerCopier

	// Reaches reports whether CopyFromPeer can read src.
	Reaches(src driver.Memory) bool
}

// A Stream implements [driver.Stream] and its optional interfaces.
type Stream struct {
	kernels
	library *gpu.Library
	native  Native
	adopted bool
	backlog backlog
}

// New returns a stream that is also a [driver.Holder].
func New(native Native, library *gpu.Library) driver.Stream {
	return holder{newStream(native, library, false)}
}

// Adopt is New for a native stream to which its owner adds work of its own. That work would overtake
// a backlog, so the stream never has one, and cannot be held.
func Adopt(native Native, library *gpu.Library) driver.Stream {
	return newStream(native, library, true)
}

func newStream(native Native, library *gpu.Library, adopted bool) *Stream {
	s := &Stream{library: library, native: native, adopted: adopted}
	s.Queue = library.NewQueue(s)
	return s
}

// Of returns what lies behind a result of [New] or [Adopt], whose native stream must be an N.
// Work may be added to that only inside [Stream.Submit], or after [Stream.CatchUp].
func Of[N Native](stream driver.Stream) (s *Stream, native N, err error) {
	if found, ok := stream.(interface{ self() *Stream }); ok {
		if native, ok = found.self().native.(N); ok {
			return found.self(), native, nil
		}
	}
	return nil, native, errs.Argumentf("the stream belongs to another platform")
}

func (s *Stream) self() *Stream { return s }

type holder struct{ *Stream }

func (h holder) Hold() (resume func() error, err error) {
	resumed := make(chan struct{})
	h.backlog.add(func() error {
		<-resumed
		return nil
	})
	return func() error {
		close(resumed)
		return nil
	}, nil
}

// CatchUp waits until the native stream has been given all the work queued so far.
func (s *Stream) CatchUp() { s.backlog.wait() }

// Submit calls step, which adds work to the native stream, in its turn. Behind a hold that is
// after Submit has returned, and step's error is reported when the stream is next waited for.
func (s *Stream) Submit(step func() error) error {
	if !s.backlog.active.Load() {
		return step()
	}
	s.backlog.add(step)
	return nil
}

// Upload implements [driver.Stream].
func (s *Stream) Upload(dst driver.Memory, offset int, src []byte) error {
	if !s.backlog.active.Load() {
		return s.native.Upload(dst, offset, src)
	}
	kept, err := hostmem.Make[byte](len(src))
	if err != nil {
		return err
	}
	copy(kept, src)
	s.backlog.add(func() error { return s.native.Upload(dst, offset, kept) })
	return nil
}

// Download implements [driver.Stream].
func (s *Stream) Download(dst []byte, src driver.Memory, offset int) error {
	if !s.backlog.active.Load() { // with no closure to allocate
		return cmp.Or(s.backlog.takeError(), s.native.Download(dst, src, offset))
	}
	return s.inTurn(func() error { return s.native.Download(dst, src, offset) })
}

// inTurn is Submit that waits for step, and so can return its error and that of earlier steps.
func (s *Stream) inTurn(step func() error) error {
	if !s.backlog.active.Load() {
		return cmp.Or(s.backlog.takeError(), step())
	}
	result := make(chan error, 1)
	s.backlog.add(func() error {
		result <- cmp.Or(s.backlog.takeError(), step())
		return nil
	})
	return <-result
}

// StartUpload implements [driver.PinnedCopier].
func (s *Stream) StartUpload(dst driver.Memory, offset int, src []byte) error {
	if !s.backlog.active.Load() { // with no closure to allocate
		return s.native.StartUpload(dst, offset, src)
	}
	return s.Submit(func() error { return s.native.StartUpload(dst, offset, src) })
}

// StartDownload implements [driver.PinnedCopier].
func (s *Stream) StartDownload(dst []byte, src driver.Memory, offset int) error {
	return s.Submit(func() error { return s.native.StartDownload(dst, src, offset) })
}

// CopyFromPeer implements [driver.PeerCopier].
func (s *Stream) CopyFromPeer(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	if !s.native.Reaches(src) {
		return errors.ErrUnsupported
	}
	return s.Submit(func() error { return s.native.CopyFromPeer(dst, dstOffset, src, srcOffset, size) })
}

// Sync implements [driver.Stream].
func (s *Stream) Sync() error {
	if !s.backlog.active.Load() { // with no closure to allocate
		return cmp.Or(s.backlog.takeError(), s.native.Sync())
	}
	return s.inTurn(s.native.Sync)
}

// Close implements [driver.Stream].
func (s *Stream) Close() error { return s.inTurn(s.native.Close) }
