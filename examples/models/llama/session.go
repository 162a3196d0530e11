package llama

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/models/plans"

	"github.com/tenon/tenon/device"
	"github.com/tenon/tenon/ops"
	"github.com/tenon/tenon/ops/plan"
	"github.com/tenon/tenon/tensor"
)

const (
	pageSize  = 64  // tokens in a page of the caches
	chunkSize = 512 // the most tokens of the prompts in one run, which bounds the workspace and the number of plans
)

// A Session continues some prompts as one batch.
type Session struct {
	model    *Model
	prompts  [][]int64
	count    int // of the tokens that each prompt gets
	sampling Sampling

	// These stay on the device. They are the arguments of the step, so the host sends nothing between tokens.
	tokens, lengths, key, pages *tensor.Tensor
	slots                       *tensor.Tensor // the cache's row for each sequence and position
	caches                      []*tensor.Tensor

	hostSlots []int32
	step      *plan.Plan
	chunks    map[int]*plan.Plan // by their number of tokens
	stream    *device.Stream     // nil on the host
	owned     tensor.Scope
}

// NewSession sets aside the memory to add count tokens to each prompt.
func (m *Model) NewSession(prompts [][]int64, count int, sampling Sampling) (_ *Session, err error) {
	if len(prompts) == 0 || count < 1 {
		return nil, errors.New("there is nothing to generate")
	}
	most := 0 // pages in a sequence
	for _, prompt := range prompts {
		if len(prompt) == 0 || count > m.Context-len(prompt) {
			return nil, fmt.Errorf("a prompt has %d tokens, want 1 or more that leave room for %d in the model's context of %d", len(prompt), count, m.Context)
		}
		most = max(most, (len(prompt)+count+pageSize-1)/pageSize)
	}
	// Each sequence takes only the pages that it needs. Page 0 is for padding.
	pages, slots, used := make([]int32, len(prompts)*most), make([]int32, len(prompts)*most*pageSize), int32(1)
	for b, prompt := range prompts {
		for position := range len(prompt) + count {
			page := &pages[b*most+position/pageSize]
			if *page == 0 {
				*page, used = used, used+1
			}
			slots[b*most*pageSize+position] = *page*pageSize + int32(position%pageSize)
		}
	}

	s := &Session{model: m, prompts: prompts, count: count, sampling: sampling, hostSlots: slots, chunks: map[int]*plan.Plan{}}
	zeros := func(dt tensor.DType, shape ...int) *tensor.Tensor {
		return s.owned.Track(tensor.ZerosOn(m.device, dt, shape...))
	}
	table := func(values []int32) *tensor.Tensor {
		return s.owned.Track(s.owned.Track(tensor.FromSlice(values, len(prompts), len(values)/len(prompts))).To(m.device))
	}
	s.tokens, s.lengths, s.key = zeros(tensor.I64, len(prompts)), zeros(tensor.I32, len(prompts)), zeros(tensor.U64, 2)
	s.pages, s.slots = table(pages), table(slots)
	for range 2 * m.Layers {
		s.caches = append(s.caches, zeros(m.dtype, int(used), pageSize, m.KeyHeads, m.HeadSize))
	}
	if err = s.owned.Err(); err == nil {
		s.step, err = plan.New(s.decode, s.state()...)
	}
	if err == nil && m.device != device.Host() {
		s.stream, err = m.device.NewStream()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close frees the session's caches and plans.
func (s *Session) Close() (err error) {
	if s.stream != nil {
		err = s.stream.Close()
	}
	for _, p := range s.chunks {
		err = errors.Join(err, p.Close())
	}
	s.owned.Close()
	return errors.Join(err, s.step.Close())
}

// String lists the steps of one token.
func (s *Session) String() string { return s.step.String() }

func (s *Session) state() []*tensor.Tensor {
	return append([]*tensor.Tensor{s.tokens, s.lengths, s.key, s.pages, s.slots}, s.caches...)
}

// decode is the step: it feeds each sequence its last token, and replaces that with the next.
func (s *Session) decode(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
	var scope tensor.Scope
	defer scope.Close()
	key, slots := args[2], args[4]
	starts := make([]int32, len(s.prompts)+1)
	for i := range starts {
		starts[i] = int32(i)
	}
	b := batch{tokens: args[0], lengths: args[1], pages: args[3], starts: tensor.Vector(starts), caches: args[5:]}
	b.positions = scope.Track(ops.Copy(b.lengths))
	scope.Track(ops.Add(b.lengths, tensor.Scalar[int32](1), ops.Into(b.lengths)))
	b.slots = scope.Track(scope.Track(ops.TakeAlong(slots, scope.Track(b.positions.Reshape(-1, 1)), 1)).Reshape(-1))
	logits := scope.Track(s.model.logits(scope.Track(s.model.forward(b))))
	scope.Track(nil, s.sampling.choose(b.tokens, logits, key))
	return nil, scope.Err()
}

// Generate reads the prompts, and then calls yield with a new token for each, until it returns false or they have
// their count. A second call starts again from the prompts.
func (s *Session) Generate(ctx context.Context, yield func(tokens []int64) bool) error {
	if err := s.prefill(ctx); err != nil {
		return err
	}
	state := s.state()
	for left := s.count - 1; left >= 0 && ctx.Err() == nil; left-- {
		if s.stream != nil {
			// A GPU gets its next step before the host waits for this one's tokens, so it never idles.
			tokens, err := s.readAndQueue(state, left > 0)
			if err != nil || !yield(tokens) || left == 0 {
				return errors.Join(err, s.stream.Sync()) // which reports bad data
			}
			continue
		}
		tokens, err := tensor.Values[int64](s.tokens)
		if err != nil || !yield(tokens) || left == 0 {
			return err
		}
		if _, err := s.step.Run(state); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// readAndQueue returns the present tokens, having queued the step that overwrites them if more are wanted.
func (s *Session) readAndQueue(state []*tensor.Tensor, more bool) ([]int64, error) {
	var scope tensor.Scope
	defer scope.Close()
	// Reading waits for all work on the stream that wrote a tensor, so the default stream takes a copy of the copy.
	present := scope.Track(ops.Copy(scope.Track(ops.Copy(s.tokens, ops.On(s.stream)))))
	if more {
		scope.TrackAll(s.step.Run(state, ops.On(s.stream), ops.Deferred()))
	}
	if err := scope.Err(); err != nil {
		return nil, err
	}
	return tensor.Values[int64](present)
}

// prefill feeds in the prompts, end to end in chunks, and chooses the first token of each.
func (s *Session) prefill(ctx context.Context) error {
	var scope tensor.Scope
	defer scope.Close()
	m, lengths := s.model, make([]int32, len(s.prompts))
	final := scope.Track(tensor.ZerosOn(m.device, m.dtype, len(s.prompts), m.Width))
	for first := 0; first < len(s.prompts) && scope.Err() == nil && ctx.Err() == nil; {
		hidden := scope.Track(s.feed(lengths))
		end := first // the prompts from first up to here have ended in this chunk
		for end < len(s.prompts) && int(lengths[end]) == len(s.prompts[end]) {
			end++
		}
		scope.Track(ops.Copy(scope.Track(hidden.Narrow(0, first, end-first)), ops.Into(scope.Track(final.Narrow(0, first, end-first)))))
		first = end
	}
	if err := errors.Join(scope.Err(), ctx.Err()); err != nil {
		return err
	}
	scope.Track(ops.Copy(tensor.Vector(lengths), ops.Into(s.lengths)))
	scope.Track(ops.Copy(tensor.Vector([]uint64{s.sampling.Seed, 0}), ops.Into(s.key)))
	scope.Track(nil, s.sampling.choose(s.tokens, scope.Track(m.logits(final)), s.key))
	return scope.Err()
}

// feed runs the next chunk of the prompts, of which lengths counts the tokens that are done.
// It returns a row for each sequence: the hidden state of its last token, if that is in the chunk.
func (s *Session) feed(lengths []int32) (*tensor.Tensor, error) {
	var tokens []int64
	var positions, slots, last []int32
	starts := []int32{0}
	for b, prompt := range s.prompts {
		for ; int(lengths[b]) < len(prompt) && len(tokens) < chunkSize; lengths[b]++ {
			tokens, positions = append(tokens, prompt[lengths[b]]), append(positions, lengths[b])
			slots = append(slots, s.hostSlots[b*s.slots.Dim(1)+int(lengths[b])])
		}
		starts, last = append(starts, int32(len(tokens))), append(last, int32(max(len(tokens)-1, 0)))
	}
	// A few sizes serve every chunk. The padding is in no sequence, and its keys go to page 0.
	size := plans.Bucket(len(tokens))
	args := append([]*tensor.Tensor{
		padded(tokens, size), padded(positions, size), padded(slots, size),
		s.pages, tensor.Vector(starts), tensor.Vector(slices.Clone(lengths)), tensor.Vector(last),
	}, s.caches...)
	if s.chunks[size] == nil {
		p, err := plan.New(func(a []*tensor.Tensor) ([]*tensor.Tensor, error) {
			hidden, err := s.model.forward(batch{a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7:]})
			return []*tensor.Tensor{hidden}, err
		}, args...)
		if err != nil {
			return nil, err
		}
		s.chunks[size] = p
	}
	results, err := s.chunks[size].Run(args)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

func padded[T int32 | int64](values []T, size int) *tensor.Tensor {
	return tensor.Vector(append(values, make([]T, size-len(values))...))
}
