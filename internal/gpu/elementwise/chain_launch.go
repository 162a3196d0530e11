package elementwise

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/tenon/tenon/internal/core/numeric"
	"github.com/tenon/tenon/internal/gpu"
)

const (
	chainGroupSize = 256
	maxLanes       = gpu.VectorBytes
)

// A structure is all that decides the code of a chain's kernel. It holds no size, stride or value.
//
// The kernel's first groups are its body, in which a work-item takes depth packs of lanes positions, with no bounds to check.
// The other groups take the positions that are left, one for each work-item. A small launch has only those.
type structure struct {
	steps    []chainStep
	outputs  []int
	operands []form

	carries      int // the periods of its walk
	lanes, depth int // both 0 if there is no body

	pointers, operandWords int
}

type chainStep struct {
	formula int // in allFormulas
	args    []int
}

// A form says how a kernel reaches an operand.
type form struct {
	width   int
	byValue bool
	step    int   // 0, 1 or anyStep
	jumps   uint8 // a bit for each carry that moves it
	inRow   bool  // no such carry falls inside a pack
	vector  bool  // a pack is one aligned access

	pointer int // its place among the kernel's pointers
	word    int // where its words start
}

const anyStep = -1

// A kernel takes a pointer for each operand in memory, and then a struct. That has a 64-bit offset in bytes for each
// pointer, and then words of 32 bits: these, a gpu.Divisor for each carry, and each operand's value, or its step and jumps.
const (
	bodyGroupsWord = iota
	skewWord       // what a work-item after the body adds to its global number to get its position
	countWord
	divisorWords

	wordsInDivisor = 3
)

// wordsOf returns the number of words that hold so many bytes.
func wordsOf(size int) int { return numeric.CeilDiv(size, 4) }

// add adds an operand, whose arguments follow those of the others.
func (s *structure) add(f form) {
	f.pointer, f.word = s.pointers, divisorWords+wordsInDivisor*s.carries+s.operandWords
	if s.operands = append(s.operands, f); f.byValue {
		s.operandWords += wordsOf(f.width)
	} else {
		s.pointers++
		s.operandWords += 1 + s.carries
	}
}

// countArguments returns an even number of words, because the struct is aligned to 8 bytes.
func (s *structure) countArguments() (pointers, words int) {
	words = divisorWords + wordsInDivisor*s.carries + s.operandWords
	return s.pointers, words + words%2
}

// put copies the bytes of a value that holds no pointer.
func put[T any](params []byte, value T) {
	copy(params, unsafe.Slice((*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value)))
}

func (c *Chain) newLaunch(q *gpu.Queue, b box) (l chainLaunch, err error) {
	w := b.walk()
	s := c.structureOf(w)
	if w.count > tuning.bodyWaves*q.ItemsToFill() {
		c.chooseLanes(s, b, w)
		s.chooseDepth(b, w.count/max(tuning.waves*q.ItemsToFill(), 1))
	}
	pointers, words := s.countArguments()
	l = chainLaunch{structure: s, starts: b.starts, params: make([]byte, 8*pointers+4*words)}
	if l.function, err = q.Function(s.kernel()); err != nil {
		return l, err
	}

	size, bodyGroups := l.function.GroupSize, 0
	if s.depth > 0 {
		bodyGroups = w.count / (size * s.lanes * s.depth)
	}
	covered := bodyGroups * size * s.lanes * s.depth
	l.groups = bodyGroups + numeric.CeilDiv(w.count-covered, size)

	set := func(word, value int) { put(l.params[8*pointers+4*word:], uint32(value)) }
	set(bodyGroupsWord, bodyGroups)
	set(skewWord, covered-bodyGroups*size)
	set(countWord, w.count)
	for i, period := range w.periods {
		put(l.params[8*pointers+4*(divisorWords+wordsInDivisor*i):], gpu.NewDivisor(period))
	}
	for k, f := range s.operands {
		if !f.byValue {
			set(f.word, w.steps[k])
			for i, jumps := range w.jumps {
				set(f.word+1+i, jumps[k])
			}
		}
	}
	return l, nil
}

// structureOf returns the structure of c's kernel over w, with the body still to be chosen.
func (c *Chain) structureOf(w walk) *structure {
	s := &structure{outputs: slices.Clone(c.Outputs), carries: len(w.periods)}
	for _, step := range c.Steps {
		r := step.Op.routines[step.DType]
		s.steps = append(s.steps, chainStep{r.serials[r.number], slices.Clone(step.Args)})
	}
	for k, o := range c.Operands {
		f := form{width: o.DType.Size(), byValue: o.Value != nil, step: w.steps[k]}
		if f.step != 0 && f.step != 1 {
			f.step = anyStep
		}
		for i, jumps := range w.jumps {
			if jumps[k] != 0 {
				f.jumps |= 1 << i
			}
		}
		s.add(f)
	}
	return s
}

// These limit what a work-item of the body evaluates and holds, which bounds the time to compile and the registers.
const (
	maxEvaluations = 512
	maxHeldWords   = 96
)

// hasRoomFor reports whether a work-item can take so many positions.
func (s *structure) hasRoomFor(positions int) bool {
	held := 0
	for _, f := range s.operands[:len(s.operands)-len(s.outputs)] {
		if f.step != 0 || f.jumps != 0 {
			held += wordsOf(positions * f.width)
		}
	}
	return positions <= maxLanes && positions*len(s.steps) <= maxEvaluations && held <= maxHeldWords
}

// chooseLanes takes the longest packs that every output can store whole. Inputs that cannot are gathered.
func (c *Chain) chooseLanes(s *structure, b box, w walk) {
	s.lanes = maxLanes
	for _, f := range s.operands {
		if f.step != 0 {
			s.lanes = min(s.lanes, gpu.VectorBytes/f.width)
		}
	}
	for ; ; s.lanes /= 2 {
		for k := range s.operands {
			f, o := &s.operands[k], &c.Operands[k]
			periods, offsets := 0, gpu.Misalignment(o.Memory, (o.Offset+b.starts[k])*f.width)/f.width
			for i, jumps := range w.jumps {
				if jumps[k] != 0 {
					periods, offsets = periods|w.periods[i], offsets|jumps[k]
				}
			}
			f.inRow = periods%s.lanes == 0
			f.vector = f.step == 1 && f.inRow && offsets%s.lanes == 0
		}
		scattered := slices.ContainsFunc(s.operands[c.inputs():], func(f form) bool { return !f.vector })
		if s.lanes == 1 || !scattered && s.hasRoomFor(s.lanes) {
			return
		}
	}
}

// chooseDepth puts enough bytes in flight to hide the memory's latency, with at most so many positions for a work-item.
func (s *structure) chooseDepth(b box, positions int) {
	const bytesInFlight, maxDepth = 48, 8
	read := 0
	for k, f := range s.operands[:len(s.operands)-len(s.outputs)] {
		if !slices.Contains(b.strides[k], 0) { // a broadcast input comes from the caches
			read += s.lanes * f.width
		}
	}
	for s.depth = 1; s.depth < maxDepth && s.depth*read < bytesInFlight; s.depth *= 2 {
		if next := 2 * s.depth * s.lanes; next > positions || !s.hasRoomFor(next) {
			return
		}
	}
}

var chainKernels struct {
	sync.Mutex
	byStructure map[string]*gpu.Kernel
}

// kernel returns the one kernel for all structures like s.
func (s *structure) kernel() *gpu.Kernel {
	key := fmt.Sprint(*s)
	chainKernels.Lock()
	defer chainKernels.Unlock()
	if chainKernels.byStructure == nil {
		chainKernels.byStructure = map[string]*gpu.Kernel{}
	}
	if chainKernels.byStructure[key] == nil {
		m := &gpu.Module{
			Name: "chain", GroupSize: chainGroupSize, Assemble: s.ptx,
			Files: sources, Source: "kernels/chain.cl", Defines: s.openCL(),
		}
		chainKernels.byStructure[key] = m.Kernel("chain")
	}
	return chainKernels.byStructure[key]
}
