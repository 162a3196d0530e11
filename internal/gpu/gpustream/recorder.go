package gpustream

import (
	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/record"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/gpu/movement"
)

// RecordGraph implements [record.Grapher]. The driver sees nothing of the graph until its first launch.
func (s *Stream) RecordGraph(queue func(driver.Stream) error) (record.Graph, error) {
	r := new(recorder)
	r.Queue = s.library.NewQueue(ownLauncher{r})
	if err := queue(r); err != nil {
		return nil, err
	}
	if native, ok := s.native.(Instantiator); ok {
		for i := range r.nodes {
			native.Prepare(&r.nodes[i])
		}
	}
	return &graph{library: s.library, nodes: r.nodes}, nil
}

// A recorder is a stream that notes launches, and refuses whatever involves the host.
type recorder struct {
	kernels
	nodes []Node
}

// ownLauncher takes the launches of Tenon's kernels.
type ownLauncher struct{ *recorder }

func (l ownLauncher) Launch(f driver.Function, grid driver.Grid, args []driver.Arg) error {
	l.nodes = append(l.nodes, Node{Function: f, Grid: grid, Args: cloneArgs(args), Own: true})
	return nil
}

func (r *recorder) Launch(f driver.Function, grid driver.Grid, args []driver.Arg) error {
	r.nodes = append(r.nodes, Node{Function: f, Grid: grid, Args: cloneArgs(args)})
	return nil
}

// Copy is a launch too, since a graph that changes from kernels to a copy engine and back loses microseconds.
func (r *recorder) Copy(dst driver.Memory, dstOffset int, src driver.Memory, srcOffset, size int) error {
	unit := []int{1}
	return movement.Copy(r.Queue, 1, []int{size},
		driver.Region{Memory: dst, Offset: dstOffset, Strides: unit}, driver.Region{Memory: src, Offset: srcOffset, Strides: unit})
}

var errRecording = errs.Argumentf("a replayable kernel can only launch, and copy within its device")

func (*recorder) Upload(driver.Memory, int, []byte) error   { return errRecording }
func (*recorder) Download([]byte, driver.Memory, int) error { return errRecording }
func (*recorder) Record() (driver.Event, error)             { return nil, errRecording }
func (*recorder) Wait(driver.Event) error                   { return errRecording }
func (*recorder) Sync() error                               { return errRecording }
func (*recorder) Close() error                              { return errRecording }

// Call lets a vendor's library add work to a stream, or to a recording. It calls queue with a native stream,
// perhaps later and on another goroutine, and for a recording perhaps several times.
func Call(stream driver.Stream, queue func(Native) error) error {
	if r, ok := stream.(*recorder); ok {
		r.nodes = append(r.nodes, Node{Call: queue})
		return nil
	}
	s, native, err := Of[Native](stream)
	if err != nil {
		return err
	}
	return s.Submit(func() error { return queue(native) })
}

// kernels gives a stream and a recorder the copies that are made of launches.
type kernels struct{ *gpu.Queue }

// CopyStrided implements [driver.StridedCopier].
func (k kernels) CopyStrided(width int, shape []int, dst, src driver.Region) error {
	return movement.Copy(k.Queue, width, shape, dst, src)
}

// Fill implements [driver.StridedCopier].
func (k kernels) Fill(element []byte, shape []int, dst driver.Region) error {
	return movement.Fill(k.Queue, element, shape, dst)
}

// CopyWindow is [movement.CopyWindow].
func (k kernels) CopyWindow(dst, src, begin gpu.Operand, scratch gpu.Arena, fault driver.Memory) error {
	return movement.CopyWindow(k.Queue, dst, src, begin, scratch, fault)
}
