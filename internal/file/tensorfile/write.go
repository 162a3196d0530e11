package tensorfile

import (
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/tenon/tenon/internal/core/errs"
	"github.com/tenon/tenon/internal/core/machine"
	"github.com/tenon/tenon/internal/core/view"
	"github.com/tenon/tenon/internal/file/atomicfile"
	"github.com/tenon/tenon/tensor"
)

// Save replaces the file at path, atomically, with what write produces. Its errors name the format and the path.
func Save(format, path string, write func(io.Writer) error) error {
	if err := atomicfile.Write(path, write); err != nil {
		return fmt.Errorf("%s: saving %s: %w", format, path, err)
	}
	return nil
}

// Write is [Save] for a user's stream.
func Write(format string, w io.Writer, write func(io.Writer) error) error {
	if w == nil {
		return errs.Argumentf("%s: the writer is nil", format)
	}
	if err := write(w); err != nil {
		return fmt.Errorf("%s: %w", format, err)
	}
	return nil
}

// pieceSize bounds the extra memory that writing a view or a device's tensor takes.
var pieceSize = 8 << 20

// WriteElements writes a live tensor's elements in row-major order.
func WriteElements(w io.Writer, t *tensor.Tensor) error { return writeView(w, View(t)) }

func writeView(w io.Writer, v *view.View) error {
	switch {
	case v.Len == 0:
		return nil
	case v.Data != nil && v.Dense && !v.Buffer.Queued():
		_, err := w.Write(v.Bytes())
		runtime.KeepAlive(v.Buffer) // it may be a mapping
		return err
	case v.Size() <= pieceSize:
		dense, err := view.CloneFor("Save", machine.Host().Stream(), machine.Host(), v)
		if err != nil {
			return err
		}
		defer dense.Release()
		_, err = w.Write(dense.View().Bytes())
		return err
	}
	axis := slices.IndexFunc(v.Dims(), func(dim int) bool { return dim > 1 })
	dim := v.Shape[axis]
	step := max(pieceSize/(v.Size()/dim), 1)
	for start := 0; start < dim; start += step {
		piece := *v
		piece.Offset += start * v.Strides[axis]
		piece.Shape[axis] = min(step, dim-start)
		piece.Refresh()
		if err := writeView(w, &piece); err != nil {
			return err
		}
	}
	return nil
}
