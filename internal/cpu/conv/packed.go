package conv

import (
	"hash/maphash"
	"runtime"
	"sync"
	"unsafe"
	"weak"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/simd/matrix"
	"github.com/tenon/tenon/tensor"
)

// Packed holds every piece of every panel of some finite weights, so that a call need not transpose them.
type Packed struct {
	buffer
	panelBytes int
}

// A packedKey names some weights and their packing. It has a hash, since the memory at an address can be used again.
type packedKey struct {
	tier    isa.Tier
	unit    *matrix.Kernels
	dtype   tensor.DType
	shape   [4]int
	groups  int
	address uintptr
	hash    uint64
}

// packed maps a packedKey to a weak.Pointer[Packed], so that the plans of one model for many shapes share one copy.
var (
	packed     sync.Map
	packedSeed = maphash.MakeSeed()
)

// Pack returns f's weights, for Filters.Packed. It returns nil if Convolve would not use them.
// It reads no other array.
func (s *Problem) Pack(f *Filters) *Packed {
	if !f.Weights.denseFrom(0) || s.coversImage(f) || s.hasFewOutputs(f) || s.suitsMatMul(f) || s.pointwiseWithChannelsLast(f) {
		return nil
	}
	if p := s.planImplicit(f, s.Unit); p != nil {
		defer p.release()
		return s.packOnce(f, s.Unit, p.packAll)
	}
	if p := s.planPanels(f); p != nil && !alwaysImplicit {
		defer p.release()
		return s.packOnce(f, nil, p.packAll)
	}
	if p := s.planImplicit(f, s.float32Kernels()); p != nil {
		defer p.release()
		return s.packOnce(f, p.kernels, p.packAll)
	}
	return nil
}

// packOnce returns what pack does, or has done before for the same weights.
func (s *Problem) packOnce(f *Filters, unit *matrix.Kernels, pack func() *Packed) *Packed {
	shape := f.Weights.Shape
	weights := elements[byte](f.Weights.Data, numeric.Product(shape[:])*s.DType.Size())
	key := packedKey{s.Tier, unit, s.DType, shape, f.Groups, uintptr(f.Weights.Data), maphash.Bytes(packedSeed, weights)}
	if known, ok := packed.Load(key); ok {
		if shared := known.(weak.Pointer[Packed]).Value(); shared != nil {
			return shared
		}
	}
	made := pack()
	if made != nil {
		entry := weak.Make(made)
		packed.Store(key, entry)
		runtime.AddCleanup(made, func(key packedKey) { packed.CompareAndDelete(key, entry) }, key)
	}
	return made
}

// packAll returns nil if some weight is not finite.
func (p *panelPlan) packAll() *Packed {
	all := &Packed{panelBytes: p.channels.total * p.taps * p.width * p.laneSize}
	all.reserve(p.Groups * p.filters.parts * all.panelBytes)
	w := &panelWorker{panelPlan: p}
	for index := range p.Groups * p.filters.parts {
		t := p.task(index)
		for piece := range p.channels.parts {
			w.pack(all.piece(p, t, p.channels.part(piece)), t.filters, p.channels.part(piece))
		}
	}
	if p.nonFinite.Load() {
		return nil
	}
	return all
}

// piece returns where some channels of a task's panel lie.
func (all *Packed) piece(p *panelPlan, t panelTask, channels span) unsafe.Pointer {
	panel := t.group*numeric.CeilDiv(p.filters.total, p.width) + (t.filters.first-t.group*p.filters.total)/p.width
	return all.at(panel*all.panelBytes + channels.first*p.taps*p.width*p.laneSize)
}
