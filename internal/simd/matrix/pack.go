package matrix

import (
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/simd/gemm"
	"github.com/tenon/tenon/tensor"
)

// Panels hold the right factor of a product. The word of row w and column j is at Data + j/NR*Next + w*Step + j%NR*Word.
type Panels struct {
	Data       unsafe.Pointer
	Step, Next int
}

// Halves are a matrix of bfloat16. Element (k, j) is k*Row + j*Col bytes from Data.
type Halves struct {
	Data     unsafe.Pointer
	Row, Col int
}

func (h Halves) at(k, j int) unsafe.Pointer { return unsafe.Add(h.Data, k*h.Row+j*h.Col) }

// A Packer fills panels. It holds what is passed to assembly, which as a local variable would escape to the heap.
type Packer struct {
	squares gemm.Tile
	edge    [maxLanes][maxLanes * PerWord]uint16
}

const maxLanes = 16

// Forget drops p's pointers.
func (p *Packer) Forget() { p.squares.B, p.squares.C = nil, nil }

// Pack copies depth rows and cols columns of src to panels, and pads them with zeros to k.Words(depth) rows and whole panels.
func (p *Packer) Pack(k *Kernels, dst Panels, src Halves, depth, cols int) {
	done := 0 // words
	if src.Col == Half && src.Row != Half {
		done = depth / PerWord
		k.interleave(dst, src, done, cols)
	}
	for j, words := 0, k.Words(depth); j < cols; j += k.NR {
		panel, n, first := unsafe.Add(dst.Data, j/k.NR*dst.Next), min(k.NR, cols-j), done
		if squares := depth / PerWord / k.NR; src.Row == Half && n == k.NR && squares > 0 {
			p.transpose(k, panel, dst.Step, src.at(0, j), src.Col, squares)
			first = squares * k.NR
		}
		for ; first < words; first += k.NR {
			p.packEdge(k, unsafe.Add(panel, first*dst.Step), dst.Step, src, first*PerWord, j, min(k.NR, words-first), depth, n)
		}
	}
}

// lanes are the words in a vector of each tier's routines. Only a model's NR differs from that.
var lanes = [isa.Count]int{isa.Generic: 1, isa.NEON: 4, isa.AVX2: 8, isa.AVX512: 16}

func (k *Kernels) interleave(dst Panels, src Halves, words, cols int) {
	if lanes[k.Tier] == k.NR {
		interleave[k.Tier](dst.Data, src.Data, words, cols, dst.Step, dst.Next, PerWord*src.Row, src.Row)
		return
	}
	for w := range words {
		for j := range numeric.RoundUp(cols, k.NR) {
			word := (*[PerWord]uint16)(unsafe.Add(dst.Data, j/k.NR*dst.Next+w*dst.Step+j%k.NR*Word))
			if *word = [PerWord]uint16{}; j < cols {
				*word = [...]uint16{*(*uint16)(src.at(PerWord*w, j)), *(*uint16)(src.at(PerWord*w+1, j))}
			}
		}
	}
}

// transpose fills some squares of a panel from as many columns, which are dense and apart by some bytes.
func (p *Packer) transpose(k *Kernels, dst unsafe.Pointer, step int, src unsafe.Pointer, apart, squares int) {
	if lanes[k.Tier] != k.NR {
		for w := range squares * k.NR {
			for j := range k.NR {
				*(*[Word]byte)(unsafe.Add(dst, w*step+j*Word)) = *(*[Word]byte)(unsafe.Add(src, j*apart+w*Word))
			}
		}
		return
	}
	t := &p.squares
	t.Depth, t.B, t.BStep, t.BNext, t.Ahead = squares, src, apart, k.NR*Word, k.NR*apart
	t.C, t.CRow, t.CNext = dst, step, k.NR*step
	gemm.For(k.Tier, tensor.F32).Transpose(t)
}

// packEdge fills at most a square of a panel, from row first and column j of src on, whatever its strides.
func (p *Packer) packEdge(k *Kernels, dst unsafe.Pointer, step int, src Halves, first, j, words, depth, cols int) {
	count := min(words*PerWord, depth-first)
	if words == k.NR && src.Row == Half && count > 0 {
		for c := range p.edge[:k.NR] {
			if p.edge[c] = [maxLanes * PerWord]uint16{}; c < cols {
				copy(p.edge[c][:], unsafe.Slice((*uint16)(src.at(first, j+c)), count))
			}
		}
		p.transpose(k, dst, step, unsafe.Pointer(&p.edge), int(unsafe.Sizeof(p.edge[0])), 1)
		return
	}
	for w := range words {
		clear(unsafe.Slice((*byte)(unsafe.Add(dst, w*step)), k.NR*Word))
	}
	for i := range max(count, 0) {
		row := unsafe.Add(dst, i/PerWord*step+i%PerWord*Half)
		for c := range cols {
			*(*uint16)(unsafe.Add(row, c*Word)) = *(*uint16)(src.at(first+i, j+c))
		}
	}
}
