package plan

import (
	"slices"

	"github.com/tenon/tenon/internal/core/view"
)

// maxPairDistance bounds the steps that are searched between a result and its use, so that New takes linear time.
const maxPairDistance = 64

// A pair is a step and a later one, one of whose inputs is the first one's only result.
type pair struct {
	producer, consumer *step
	input              int  // of the consumer
	needed             bool // something other than the consumer reads the result
}

func (p *pair) result() *view.Handle { return p.producer.outputs[0] }

// A joiner returns one step, not yet resolved, that does the work of a pair, or nil. It reads all its inputs before it writes.
type joiner func(p pair) *step

// fusePairs returns a pass that replaces pairs of steps. A new step can be the producer of a further pair.
func fusePairs(join joiner) func(*tape, []*step) ([]*step, error) {
	return func(_ *tape, steps []*step) ([]*step, error) {
		f := pairFusion{newStepFusion(steps), join}
		for i := range steps {
			f.fuseInto(i)
		}
		return f.result(), nil
	}
}

type pairFusion struct {
	*stepFusion
	join joiner
}

// fuseInto fuses the step at an index with the latest of its producers that allows it.
func (f *pairFusion) fuseInto(at int) {
	consumer := f.steps[at]
	if !isFusible(consumer) {
		return
	}
	for from := at - 1; from >= max(at-maxPairDistance, 0); from-- {
		producer := f.steps[from]
		if !isFusible(producer) || producer.device() != consumer.device() {
			continue
		}
		result := producer.outputs[0]
		inResult := func(h *view.Handle) bool { return storageOf(h) == storageOf(result) }
		input := slices.IndexFunc(consumer.inputs, inResult)
		if input >= 0 && !slices.ContainsFunc(consumer.inputs[input+1:], inResult) &&
			sameElements(result.View(), consumer.inputs[input].View()) && f.fuse(from, at, input) {
			return
		}
	}
}

func isFusible(s *step) bool {
	return s != nil && s.kind == callStep && len(s.outputs) == 1 && s.resolution.Tuned && s.resolution.RunsOn == s.call.Device()
}

// fuse puts the new step in the place of the consumer, or else of the producer, if the steps between allow that.
func (f *pairFusion) fuse(from, at, input int) bool {
	p := pair{producer: f.steps[from], consumer: f.steps[at], input: input}
	result, out := p.result().View(), p.consumer.outputs[0].View()
	if clashes(result, out) {
		return false
	}
	canDelay, canHoist := true, true
	for _, s := range f.steps[from+1 : at] {
		if s == nil {
			continue
		}
		canDelay = canDelay && areIndependent(p.producer, s)
		canHoist = canHoist && areIndependent(s, p.consumer)
		p.needed = p.needed || share(s.inputs, p.producer.outputs)
	}
	if !canDelay && !canHoist {
		return false
	}
	p.needed = p.needed || !sameElements(result, out) && f.isReadAfter(storageOf(p.result()), at)
	s := f.join(p)
	if s == nil {
		return false
	}
	s.fused = slices.Concat(p.producer.names(), p.consumer.names())
	before := p.producer.resolution
	if s.resolve() != nil || s.device() != before.RunsOn || len(s.resolution.Copies) > len(before.Copies)+len(p.consumer.resolution.Copies) ||
		isProduct(p.producer) && s.resolution.Kernel != before.Kernel { // as where a vendor's library has the faster product
		return false
	}
	if f.steps[from], f.steps[at] = nil, s; !canDelay {
		f.steps[from], f.steps[at] = s, nil
	}
	return true
}

// areIndependent reports whether two steps can run in either order.
func areIndependent(a, b *step) bool {
	return !share(a.outputs, b.inputs) && !share(a.inputs, b.outputs) && !share(a.outputs, b.outputs)
}

func share(a, b []*view.Handle) bool {
	for st := range storages(a) {
		if slices.ContainsFunc(b, func(h *view.Handle) bool { return storageOf(h) == st }) {
			return true
		}
	}
	return false
}

// names returns the recorded ops that a call stands for.
func (s *step) names() []string {
	if len(s.fused) > 0 {
		return s.fused
	}
	return []string{s.call.Op()}
}
