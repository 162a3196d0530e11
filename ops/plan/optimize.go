package plan

import "slices"

// passes rewrite the steps, in this order. They may assume that no two storages overlap.
var passes []func(t *tape, steps []*step) ([]*step, error)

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
	needed := map[*storage]bool{}
	for _, s := range slices.Backward(steps) {
		live := false
		for written := range storages(s.outputs) {
			live = live || written.external >= 0 || needed[written]
		}
		if !live {
			continue
		}
		for _, h := range s.outputs {
			if coversStorage(h) {
				delete(needed, storageOf(h))
			}
		}
		for read := range storages(s.inputs) {
			needed[read] = true
		}
		kept = append(kept, s)
	}
	slices.Reverse(kept)
	return kept
}
