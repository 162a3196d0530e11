package tensorfile_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/tenon/tenon/internal/file/tensorfile"
	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/fake"
	"github.com/tenon/tenon/tensor"
)

// pieces notes its largest write.
type pieces struct {
	bytes.Buffer
	largest int
}

func (p *pieces) Write(data []byte) (int, error) {
	p.largest = max(p.largest, len(data))
	return p.Buffer.Write(data)
}

func TestWritesViewsInPieces(t *testing.T) {
	d, _ := fake.New(t, fake.Full)
	onHost := check.Iota[int32](3, 1, 5, 7)
	onDevice := check.Must(onHost.To(d))
	views := []*tensor.Tensor{onDevice}
	for _, x := range []*tensor.Tensor{onHost, onDevice} {
		views = append(views, check.Must(x.Permute(1, 3, 0, 2)), check.Must(x.Flip()), check.Must(x.Step(3, 3)), check.Must(x.BroadcastTo(3, 2, 5, 7)))
	}
	for _, size := range []int{4, 20, 64, 300} {
		tensorfile.SetPieceSize(t, size)
		for _, x := range views {
			var got pieces
			check.OK(t, tensorfile.WriteElements(&got, x))
			if !bytes.Equal(got.Bytes(), check.Must(x.Bytes())) || x.Device() == d && got.largest > size {
				t.Errorf("in pieces of %d bytes, the largest was %d and the bytes were %v for %+v", size, got.largest, got.Bytes(), x)
			}
		}
	}
}

func TestWritingAViewTakesLittleMemory(t *testing.T) {
	x := check.Must(check.Iota[float32](1024).BroadcastTo(1<<16, 1024))
	defer check.AllocatesUnder(t, 32<<20)()
	check.OK(t, tensorfile.WriteElements(io.Discard, x))
}
