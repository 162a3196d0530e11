package attention

import (
	"unsafe"

	cpumovement "github.com/tenon/tenon/internal/cpu/movement"
	"github.com/tenon/tenon/internal/simd/elementwise"
	simdmovement "github.com/tenon/tenon/internal/simd/movement"
	"github.com/tenon/tenon/tensor"
)

// A block is a run of keys and their values. They are fetched for the first panel that needs them.
type block struct {
	first, count int
	fetched      bool
	keys, values matrix
	factor       matrix // the values as addValues takes them
}

// A matrix is dense rows, as the kernels read them. Distances are in bytes.
type matrix struct {
	data          unsafe.Pointer
	stride, ahead int
}

func (w *worker[T]) fetch(r *region, b *block) {
	b.keys = w.matrixOf(&w.K, w.Depth, w.keysAhead, r, b, &w.keys)
	b.values = w.matrixOf(&w.V, w.ValueDepth, w.valuesAhead, r, b, &w.values)
	if b.fetched, b.factor = true, b.values; w.Unit != nil {
		w.stageForUnit(b)
	}
}

// matrixOf returns a block of K or V: in place if the kernels can read it so, and otherwise copied to spare.
func (w *worker[T]) matrixOf(a *Array, depth, rowsAhead int, r *region, b *block, spare *buffer[T]) matrix {
	if depth == 0 {
		return matrix{data: address(w.factors)}
	}
	size := w.CacheType.Size()
	data, count := w.rowsAt(a, r, b.first, b.count)
	m := matrix{data: data, stride: a.Strides[2] * size}
	denseRows, converts := (a.Strides[3] == 1 || depth == 1) && count == b.count, w.Cache != w.CacheType
	if denseRows && !converts {
		if m.ahead = m.stride * rowsAhead; w.interleaved {
			m.ahead = a.Strides[1] * size
		}
		return m
	}
	n := b.count * depth
	staged := address(spare.take(n))
	if !denseRows || a.Strides[2] != depth {
		if m.data = staged; converts {
			m.data = address(w.stored.take(n))
		}
		for done := 0; done < b.count; done += count {
			data, count = w.rowsAt(a, r, b.first+done, b.count-done)
			cpumovement.Copy(w.Tier, size, []int{count, depth}, unsafe.Add(m.data, done*depth*size), []int{depth, 1}, data, a.Strides[2:])
		}
	}
	if converts {
		w.cast(w.Cache, staged, w.CacheType, m.data, n)
	}
	return matrix{data: staged, stride: depth * w.Cache.Size()}
}

// gather copies n columns of a panel's rows of an array, from the first'th, into a layout.
func (p *plan) gather(dst unsafe.Pointer, l layout, a *Array, size int, r *region, first, n int) {
	src := a.at(size, r.batch, r.head, r.query, first)
	if stride, ok := p.transposes(a, size, r, n); ok {
		simdmovement.Transpose(p.Tier, &simdmovement.Block{
			Dst: dst, DstStep: l.step * size, Src: src, SrcStep: stride, Count: r.rows(), Run: n * size, Width: size,
			Ahead: a.Strides[1] * size, // with few keys, the next head's turn comes soon
		})
		return
	}
	cpumovement.Copy(p.Tier, size, []int{r.heads, r.queries, n}, dst, []int{r.queries * l.row, l.row, l.step}, src, a.Strides[1:])
}

// scatter copies a panel's rows of Out from a layout.
func (p *plan) scatter(src unsafe.Pointer, l layout, r *region) {
	dst, size, n := p.Out.at(p.size, r.batch, r.head, r.query, 0), p.size, p.ValueDepth
	if stride, ok := p.transposes(&p.Out, size, r, n); ok {
		simdmovement.Transpose(p.Tier, &simdmovement.Block{Dst: dst, DstStep: stride, Src: src, SrcStep: l.step * size, Count: n, Run: r.rows() * size, Width: size})
		return
	}
	cpumovement.Copy(p.Tier, size, []int{r.heads, r.queries, n}, dst, p.Out.Strides[1:], src, []int{r.queries * l.row, l.row, l.step})
}

// prefetchResults asks for a panel's rows of Out, if it has so few keys that waiting for them would show.
func (p *plan) prefetchResults(r *region) {
	if stride, ok := p.transposes(&p.Out, p.size, r, p.ValueDepth); ok && p.Keys <= p.block {
		first := p.Out.at(p.size, r.batch, r.head, r.query, 0)
		for row := range r.queries {
			simdmovement.Prefetch(p.Tier, unsafe.Add(first, row*stride), p.ValueDepth*p.size)
		}
	}
}

// transposes reports whether n columns of a panel's rows of an array are one plain transpose from its layout, which
// takes less time than planning a copy does. If so, the rows are stride bytes apart.
func (p *plan) transposes(a *Array, size int, r *region, n int) (stride int, ok bool) {
	stride = a.Strides[2] * size
	return stride, p.wide && r.heads == 1 && a.Strides[3] == 1 && stride != 0 && min(r.queries, n) >= simdmovement.MinTranspose(size)
}

// loadQueries fills a panel with its queries, and with zeros where it has no rows.
func (w *worker[T]) loadQueries(p *panel[T]) {
	l, computed := w.layoutOf(p.rows(), w.Depth), w.computed()
	loaded := p.scaled[:l.length]
	if w.DType != computed {
		loaded = w.stored.take(l.length)
	}
	if l.length > p.rows()*w.Depth {
		clear(loaded)
	}
	w.gather(address(loaded), l, &w.Q, w.size, &p.region, 0, w.Depth)
	if w.DType != computed {
		w.cast(computed, address(p.scaled), w.DType, address(loaded), l.length)
	}
}

// storeResults writes a panel's rows of Out.
func (w *worker[T]) storeResults(r *region, results []T, l layout) {
	src := address(results)
	if computed := w.computed(); w.DType != computed {
		src = address(w.stored.take(l.length))
		w.cast(w.DType, src, computed, address(results), l.length)
	}
	w.scatter(src, l, r)
}

func (p *plan) cast(to tensor.DType, dst unsafe.Pointer, from tensor.DType, src unsafe.Pointer, n int) {
	elementwise.Cast[to][from].Routine(p.Tier)(dst, src, nil, nil, n, false)
}
