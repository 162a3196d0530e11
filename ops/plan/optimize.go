package plan

import "slices"

// passes rewrite the steps, in this order. They may assume that no two storages overlap.
var passes = []func(t *tape, steps []*step) ([]*step, error){fusePairs(joinEpilogue), fuseLinears, fuseRoPEs, fusePairs(joinAddAndNorm), keepChannelsLast, packWeights, fuseChains}

// optimize returns steps that do what the recorded ones do, faster.
func (t *tape) optimize() (steps []*step, err error) {
	steps = dropDead(t.steps)
	for _, pass := range passes {
		if steps, err = pass(t, steps); err != nil {
			return nil, err
		}
		steps = dropDead(steps)
	}
	return steps, nil
}

// dropDead leaves out the steps that write only temporaries which nothing reads afterwards.
func dropDead(steps []*step) (kept []*step) {
	needed := liveSet{}
	for _, s := range slices.Backward(steps) {
		if needed.keeps(s) {
			kept = append(kept, s)
		}
	}
	slices.Reverse(kept)
	return kept
}

// A liveSet holds the temporaries that later steps read, in a walk from the last step to the first.
type liveSet map[*storage]bool

func (needed liveSet) has(s *storage) bool { return s.external >= 0 || needed[s] }

// keeps reports whether a step writes anything that is needed, and if so moves the set to before that step.
func (needed liveSet) keeps(s *step) (live bool) {
	for written := range storages(s.outputs) {
		live = live || needed.has(written)
	}
	if !live {
		return false
	}
	for _, h := range s.outputs {
		if fillsStorage(h) {
			delete(needed, storageOf(h))
		}
	}
	for read := range storages(s.inputs) {
		needed[read] = true
	}
	return true
}
