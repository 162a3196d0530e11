package vec

import "slices"

// A class is a bank of registers.
type class uint8

const (
	general class = iota
	vector
	predicate
	classCount
)

// A register is virtual until allocate numbers it.
type register struct {
	class       class
	number      int
	first, last int       // the steps between which it is live
	merged      *register // the register that stands in for it, if any
}

func (r *register) resolve() *register {
	for r.merged != nil {
		r = r.merged
	}
	return r
}

func (r *register) physical() int { return r.resolve().number }

// A label is a branch target.
type label struct {
	name string
	at   int
}

// A step is one instruction, or a label. It reads all its sources before it writes its destination.
type step struct {
	registers []*register // the destination first, if there is one
	isMove    bool        // from registers[1] to registers[0]
	mark      *label      // the label that this step places
	target    *label      // the label that it may branch to
	write     func()      // prints it, once registers are allocated
}

// A program is the steps of one routine.
type program []step

// measure finds the range of steps over which each register is live, and returns the registers in order of birth.
func (p program) measure() []*register {
	var all []*register
	seen := map[*register]bool{}
	for at, s := range p {
		if s.mark != nil {
			s.mark.at = at
		}
		for _, r := range s.registers {
			if r = r.resolve(); !seen[r] {
				seen[r], r.first, all = true, at, append(all, r)
			}
			r.last = at
		}
	}
	for at, s := range p {
		if s.target == nil || s.target.at > at {
			continue
		}
		for _, r := range all { // what enters a loop is needed by its next iteration too
			if r.first < s.target.at && r.last > s.target.at {
				r.last = max(r.last, at)
			}
		}
	}
	return all
}

// coalesce computes values straight into the variables that they are then moved to.
func (p program) coalesce() {
	p.measure()
	for at, s := range p {
		if !s.isMove {
			continue
		}
		to, from := s.registers[0].resolve(), s.registers[1].resolve()
		if to == from || from.last != at || to.first == at {
			continue
		}
		if !slices.ContainsFunc(p[from.first+1:at], func(between step) bool {
			return between.mark != nil || between.target != nil ||
				slices.ContainsFunc(between.registers, func(r *register) bool { return r.resolve() == to })
		}) {
			from.merged = to
		}
	}
}

// allocate numbers the registers by linear scan, and reports whether there were enough.
func (p program) allocate(counts [classCount]int) bool {
	p.coalesce()
	var busyUntil [classCount][32]int
	for _, r := range p.measure() {
		bank := busyUntil[r.class][:counts[r.class]]
		r.number = slices.IndexFunc(bank, func(until int) bool { return until <= r.first })
		// Taking over from a source that dies here saves a move, in the instructions that overwrite one.
		for _, source := range slices.Backward(p[r.first].registers[1:]) {
			if source = source.resolve(); source != r && source.class == r.class && source.last == r.first {
				r.number = source.number
			}
		}
		if r.number < 0 {
			return false
		}
		bank[r.number] = max(r.last, r.first+1)
	}
	return true
}

func (p program) write() {
	for _, s := range p {
		if !s.isMove || s.registers[0].physical() != s.registers[1].physical() {
			s.write()
		}
	}
}

func (s step) asMove() step {
	s.isMove = true
	return s
}
