package collective

import (
	"fmt"

	"github.com/tenon/tenon/tensor"
)

// A kind is a method of Group.
type kind uint8

const (
	open kind = iota
	closing
	barrier
	allReduce
	allGather
	reduceScatter
	broadcast
)

func (k kind) String() string {
	return [...]string{"Open", "Close", "Barrier", "AllReduce", "AllGather", "ReduceScatter", "Broadcast"}[k]
}

func (k kind) reduces() bool { return k == allReduce || k == reduceScatter }

// A signature is what must be the same in all ranks' calls. It travels as its bytes.
type signature struct {
	shape  [tensor.MaxRank]int64
	root   int64
	axes   uint8
	dtype  tensor.DType
	kind   kind
	how    Reduction
	onCUDA bool
	failed bool // the rank cannot make the call
}

func (s signature) String() string {
	text := s.kind.String()
	if s.kind > barrier {
		text += fmt.Sprintf(" of %v%v", s.dtype, s.shape[:s.axes])
	}
	if s.onCUDA {
		text += " on CUDA"
	}
	switch {
	case s.kind.reduces():
		text += fmt.Sprint(" with ", s.how)
	case s.kind == broadcast:
		text += fmt.Sprint(" from rank ", s.root)
	}
	return text
}
