package conv

import (
	"math"
	"unsafe"

	"golang.org/x/exp/constraints"

	"github.com/tenon/tenon/internal/core/numeric"
)

type float = constraints.Float

func at[T any](p unsafe.Pointer, bytes int) *T { return (*T)(unsafe.Add(p, bytes)) }

// begin returns what the totals of a row begin with.
func begin[T float](s *Microkernel, row int, identity T) (a, b, c, d T) {
	if a = identity; s.Start != nil {
		a = *at[T](s.Start, row*int(unsafe.Sizeof(a)))
	}
	return a, a, a, a
}

// end stores the totals at a position of a row.
func end[T float](s *Microkernel, row, position int, totals [genericLanes]T, greatest bool) {
	sums := at[[genericLanes]T](s.Sums, row*s.SumsRow+position)
	for i, total := range totals {
		switch {
		case s.Start != nil:
		case greatest:
			total = max(total, sums[i])
		default:
			total += sums[i]
		}
		if s.ReLU != 0 {
			total = max(total, 0)
		}
		sums[i] = total
	}
}

func mulAddFallback[T float](rows int) Routine {
	return func(microkernel unsafe.Pointer) {
		s, vector := (*Microkernel)(microkernel), int(unsafe.Sizeof([genericLanes]T{}))
		taps, count, sourceRow := unsafe.Slice(s.Taps, s.Count), rows, 0
		if rows == 1 {
			count, sourceRow = s.Groups, s.SourceGroup
		}
		for row := range count {
			for position := 0; position < s.Vectors*vector; position += vector {
				source := unsafe.Add(s.Source, row*sourceRow+position)
				a, b, c, d := begin[T](s, row, 0)
				for k, w := range unsafe.Slice(at[T](s.Weights, row*s.WeightsRow), len(taps)) {
					x := at[[genericLanes]T](source, taps[k])
					a, b, c, d = a+w*x[0], b+w*x[1], c+w*x[2], d+w*x[3]
				}
				end(s, row, position, [genericLanes]T{a, b, c, d}, false)
			}
		}
	}
}

func sumFallback[T float](microkernel unsafe.Pointer) {
	poolFallback[T]((*Microkernel)(microkernel), 0, false)
}
func maxFallback[T float](microkernel unsafe.Pointer) {
	poolFallback((*Microkernel)(microkernel), T(math.Inf(-1)), true)
}

func poolFallback[T float](s *Microkernel, identity T, greatest bool) {
	vector := int(unsafe.Sizeof([genericLanes]T{}))
	for row := range s.Groups {
		for position := 0; position < s.Vectors*vector; position += vector {
			a, b, c, d := begin(s, row, identity)
			for _, tap := range unsafe.Slice(s.Taps, s.Count) {
				if x := at[[genericLanes]T](s.Source, row*s.SourceGroup+position+tap); greatest {
					a, b, c, d = max(a, x[0]), max(b, x[1]), max(c, x[2]), max(d, x[3])
				} else {
					a, b, c, d = a+x[0], b+x[1], c+x[2], d+x[3]
				}
			}
			end(s, row, position, [genericLanes]T{a, b, c, d}, greatest)
		}
	}
}

func stencilFallback[T float](stencil unsafe.Pointer) {
	s, size := (*Stencil)(stencil), int(unsafe.Sizeof(T(0)))
	for plane := range s.Planes {
		weights, start := at[[3][3]T](s.Weights, plane*s.WeightsPlane), *at[T](s.Start, plane*size)
		for row := range s.Rows {
			results := unsafe.Slice((*T)(s.Dst.row(plane, row)), s.Columns)
			for i := range results {
				total, p := start, unsafe.Add(s.Src.row(plane, row), i*size)
				for y := range weights {
					w, first := &weights[y], y*s.Src.Row
					total = total + w[0]**at[T](p, first) + w[1]**at[T](p, first+s.Middle) + w[2]**at[T](p, first+s.Right)
				}
				if s.ReLU != 0 {
					total = max(total, 0)
				}
				results[i] = total
			}
		}
	}
}

var (
	f16ToF32, f32ToF16   = numeric.F16To32, numeric.F16From32
	bf16ToF32, f32ToBF16 = numeric.BF16To32, numeric.BF16From32
)

func (p *Place) row(plane, row int) unsafe.Pointer {
	return unsafe.Add(p.Data, plane*p.Plane+row*p.Row)
}

func addFallback[T float](box unsafe.Pointer) {
	b := (*Box)(box)
	for plane := range b.Planes {
		for row := range b.Rows {
			dst := unsafe.Slice((*T)(b.Dst.row(plane, row)), b.Columns)
			for i, term := range unsafe.Slice((*T)(b.Src.row(plane, row)), b.Columns) {
				dst[i] += term
			}
		}
	}
}

func copyFallback[T float](box unsafe.Pointer) {
	b := (*Box)(box)
	for plane := range b.Planes {
		for row := range b.Rows {
			dst, src := b.Dst.row(plane, row), b.Src.row(plane, row)
			for i := range b.Columns {
				*at[T](dst, i*b.Dst.Step) = *at[T](src, i*b.Src.Step)
			}
		}
	}
}

func convertFallback[To, From any](convert func(From) To) Routine {
	return func(box unsafe.Pointer) {
		b := (*Box)(box)
		for plane := range b.Planes {
			for row := range b.Rows {
				dst, src := b.Dst.row(plane, row), b.Src.row(plane, row)
				for i := range b.Columns {
					*at[To](dst, i*b.Dst.Step) = convert(*at[From](src, i*b.Src.Step))
				}
			}
		}
	}
}

func panelFallback[T float](panel unsafe.Pointer) {
	p, size := (*Panel)(panel), int(unsafe.Sizeof(T(0)))
	for c := p.Clusters; c.Size > 0; c = after(c, 1) {
		for i, corner := range c.Corners[:c.Size] {
			var totals [genericLanes]T
			for run := after(p.Runs, c.FirstRun); run.Bytes > 0; run = after(run, 1) {
				pixels := unsafe.Slice(at[T](p.Source, corner*p.PixelBytes+run.Pixels), run.Bytes/size)
				for k, weights := range unsafe.Slice(at[[genericLanes]T](p.Weights, run.Weights), len(pixels)) {
					for j, w := range weights {
						totals[j] += w * pixels[k]
					}
				}
			}
			sums := at[[genericLanes]T](p.Sums, c.Outputs[i]*genericLanes*size)
			if p.Start != nil {
				*sums = *at[[genericLanes]T](p.Start, 0)
			}
			for j, total := range totals {
				if sums[j] += total; p.ReLU != 0 {
					sums[j] = max(sums[j], 0)
				}
			}
		}
	}
}

func after[T any](p *T, n int) *T { return at[T](unsafe.Pointer(p), n*int(unsafe.Sizeof(*p))) }

func same[T any](x T) T { return x }

func packFallback[To float, From any](convert func(From) To) Routine {
	return func(packing unsafe.Pointer) {
		p, total := (*Packing)(packing), To(0)
		places := unsafe.Slice(p.Places, p.Columns)
		for row := range p.Rows {
			for i, weight := range unsafe.Slice(at[From](p.Src, row*p.SrcRow), p.Columns) {
				w := convert(weight)
				*at[To](p.Dst, places[i]+row*int(unsafe.Sizeof(w))), total = w, total+w
			}
		}
		if p.Finite = 0; total*0 == 0 {
			p.Finite = 1
		}
	}
}
