package plan

import "github.com/tenon/tenon/internal/core/machine"

// A scratchPool holds the memory that kernels ask for as they run. All the steps of an instance share it.
// A buffer is kept until the instance closes, since a graph may refer to it.
type scratchPool struct {
	buffers []*machine.Buffer
	request []int // for each buffer, which of a kernel's requests it serves
}

// take implements record.Scratch.
func (p *scratchPool) take(s *machine.Stream, n, size int) (*machine.Buffer, error) {
	outgrown := 0
	for i, b := range p.buffers {
		if p.request[i] == n && b.Device() == s.Device() {
			if b.Size() >= size {
				return b, s.Before(b, machine.Write)
			}
			outgrown = b.Size()
		}
	}
	b, err := s.Alloc(max(size, outgrown+outgrown/2)) // so that those which are outgrown add up to little
	if err != nil {
		return nil, err
	}
	p.buffers, p.request = append(p.buffers, b), append(p.request, n)
	return b, s.Before(b, machine.Write)
}
