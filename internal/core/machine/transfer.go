package machine

import (
	"errors"
	"unsafe"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/cpu/movement"
)

// The methods here move bytes that are not empty, on a device's stream, between Enter and Leave.
// They order themselves against other streams.

// Upload queues a copy from the host, and has finished with src when it returns.
func (s *Stream) Upload(dst *Buffer, offset int, src []byte) error {
	if err := s.Before(dst, Write); err != nil {
		return err
	}
	defer s.After(dst, Write)
	s.device.uploaded.Add(int64(len(src)))
	return s.device.wrap("upload", s.upload(dst.Memory(), offset, src))
}

func (s *Stream) upload(dst driver.Memory, offset int, src []byte) error {
	st := &s.device.staging
	copier, ok := s.driver.(driver.PinnedCopier)
	if !ok || st.pinner == nil {
		return s.driver.Upload(dst, offset, src)
	}
	if len(src) <= maxPacked {
		if shared := st.small.takeShared(st.pinner, s); shared != nil {
			defer st.small.put(shared)
			return s.uploadPacked(copier, shared, dst, offset, src)
		}
	}
	if len(src) > st.small.size {
		if p := st.holdPinned(src); p != nil {
			defer p.inUse.RUnlock()
			return errors.Join(copier.StartUpload(dst, offset, src), s.driver.Sync())
		}
	}
	for len(src) > 0 {
		kind := &st.large
		if len(src) <= st.small.size {
			kind = &st.small
		}
		piece := src[:min(len(src), kind.size)]
		var err error
		if free := kind.take(st.pinner); free != nil {
			staged := free.pinned.Bytes()[:len(piece)]
			copyBytes(staged, piece)
			err = s.markBusy(free, copier.StartUpload(dst, offset, staged))
			kind.put(free)
		} else {
			err = s.driver.Upload(dst, offset, piece)
		}
		if err != nil {
			return err
		}
		offset, src = offset+len(piece), src[len(piece):]
	}
	return nil
}

// uploadPacked stages src behind the earlier uploads in a slot. Only a full slot needs an event, so this is one call of the driver.
func (s *Stream) uploadPacked(copier driver.PinnedCopier, shared *slot, dst driver.Memory, offset int, src []byte) error {
	staged := shared.pinned.Bytes()[shared.packed:][:len(src)]
	copy(staged, src)
	if err := copier.StartUpload(dst, offset, staged); err != nil {
		return err
	}
	shared.copy = use{stream: s, touched: s.epoch.Load() + 1}
	if shared.packed += numeric.RoundUp(len(src), packedAlignment); shared.packed+maxPacked <= len(shared.pinned.Bytes()) {
		return nil
	}
	shared.packed = 0
	return s.markBusy(shared, nil)
}

// markBusy marks a slot busy until the copy that was just started, with the result err, has run.
func (s *Stream) markBusy(used *slot, err error) error {
	if err != nil {
		return err
	}
	used.copy = use{stream: s, touched: s.epoch.Load() + 1}
	if used.busy, err = s.driver.Record(); err != nil {
		used.busy = nil
		return errors.Join(err, s.driver.Sync())
	}
	return nil
}

// Download waits for earlier writes and copies to the host.
func (s *Stream) Download(dst []byte, src *Buffer, offset int) error {
	if err := s.Before(src, Read); err != nil {
		return err
	}
	defer s.After(src, Read)
	s.device.downloaded.Add(int64(len(dst)))
	if err := s.download(dst, src.Memory(), offset); err != nil {
		return s.device.wrap("download", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.spoiled
}

func (s *Stream) download(dst []byte, src driver.Memory, offset int) error {
	st := &s.device.staging
	copier, ok := s.driver.(driver.PinnedCopier)
	if !ok || st.pinner == nil || len(dst) <= st.small.size {
		return s.driver.Download(dst, src, offset)
	}
	if p := st.holdPinned(dst); p != nil {
		defer p.inUse.RUnlock()
		return errors.Join(copier.StartDownload(dst, src, offset), s.driver.Sync())
	}
	var pair [2]*slot
	for i := range pair {
		if pair[i] = st.large.take(st.pinner); pair[i] == nil {
			return s.driver.Download(dst, src, offset)
		}
		defer st.large.put(pair[i])
	}
	// The device fills one slot while the host empties the other.
	size := st.large.size
	piece := func(i int) []byte { return dst[i*size : min((i+1)*size, len(dst))] }
	pieces := numeric.CeilDiv(len(dst), size)
	for i := range pieces + 1 {
		if filling := pair[i%2]; i < pieces {
			started := copier.StartDownload(filling.pinned.Bytes()[:len(piece(i))], src, offset+i*size)
			if err := s.markBusy(filling, started); err != nil {
				return err
			}
		}
		if full := pair[(i+1)%2]; i > 0 {
			if err := full.busy.Sync(); err != nil {
				return err
			}
			full.isFree() // frees the event
			copyBytes(piece(i-1), full.pinned.Bytes())
		}
	}
	return nil
}

// copyBytes uses every thread, since one is slower than the bus.
func copyBytes(dst, src []byte) {
	unit := []int{1}
	movement.Copy(isa.Best(), 1, []int{len(dst)}, unsafe.Pointer(&dst[0]), unit, unsafe.Pointer(&src[0]), unit)
}

// Copy queues a copy to a buffer of s's device, from one of any device but the host.
func (s *Stream) Copy(dst *Buffer, dstOffset int, src *Buffer, srcOffset, size int) error {
	if err := errors.Join(s.Before(src, Read), s.Before(dst, Write)); err != nil {
		return err
	}
	defer s.After(dst, Write)
	if src.device == s.device {
		defer s.After(src, Read)
		return s.device.wrap("copy", s.driver.Copy(dst.Memory(), dstOffset, src.Memory(), srcOffset, size))
	}
	if peer, ok := s.driver.(driver.PeerCopier); ok {
		err := src.device.whileOpen("copy to "+s.device.name, func() error {
			return peer.CopyFromPeer(dst.Memory(), dstOffset, src.Memory(), srcOffset, size)
		})
		if !errors.Is(err, errors.ErrUnsupported) {
			s.After(src, Read)
			return err
		}
	}
	return s.copyThroughHost(dst, dstOffset, src, srcOffset, size)
}

func (s *Stream) copyThroughHost(dst *Buffer, dstOffset int, src *Buffer, srcOffset, size int) error {
	const maxPiece = 16 << 20
	from := src.device.stream
	if err := from.Enter(); err != nil {
		return err
	}
	defer from.Leave()
	relay, err := host.stream.Alloc(min(size, maxPiece))
	if err != nil {
		return err
	}
	defer relay.Release()
	for done := 0; done < size; done += maxPiece {
		piece := unsafe.Slice((*byte)(relay.host), min(size-done, maxPiece))
		if err := from.Download(piece, src, srcOffset+done); err != nil {
			return err
		}
		if err := s.Upload(dst, dstOffset+done, piece); err != nil {
			return err
		}
	}
	return nil
}
