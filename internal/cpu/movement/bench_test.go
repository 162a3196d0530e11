package movement

import (
	"fmt"
	"testing"
	"unsafe"

	"github.com/tenon/tenon/internal/core/isa"
)

// window is a copy into a dense destination.
func window(width int, shape []int, src ...int) layout {
	return layout{width, shape, dense(shape...), src}
}

var benchmarks = []struct {
	name string
	layout
}{
	{"tiny/row", window(4, []int{16}, 1)},
	{"tiny/rows", window(4, []int{4, 4}, 8, 1)},
	{"tiny/rank3", window(4, []int{2, 2, 4}, 64, 8, 1)},
	{"tiny/transpose", permuted(4, []int{4, 4}, 1, 0)},
	{"tiny/planned", window(4, []int{100, 2}, 8, 1)},
	{"tiny/shuffled", window(1, []int{100, 3}, 3, -1)},
	{"tiny/fill", layout{4, []int{16}, []int{1}, nil}},
	{"rows/dense-16M", window(4, []int{1 << 22}, 1)},
	{"rows/dense-400K", window(4, []int{100000}, 1)},
	{"rows/3M", window(1, []int{1792, 1792}, 2048, 1)},
	{"rows/6M", window(2, []int{1792, 1792}, 2048, 1)},
	{"rows/8M-odd", window(2, []int{2041, 2039}, 2048, 1)},
	{"rows/13M", window(4, []int{1792, 1792}, 2048, 1)},
	{"rows/16M-gaps", layout{4, []int{2048, 2048}, []int{2054, 1}, []int{2048, 1}}},
	{"rows/192B", window(4, []int{224, 224, 48}, 256*64, 64, 1)},
	{"rows/172B", window(4, []int{224, 224, 43}, 256*64, 64, 1)},
	{"rows/80B", window(4, []int{150000, 20}, 29, 1)},
	{"rows/256B-crossed", permuted(4, []int{8, 512, 12, 64}, 0, 2, 1, 3)},
	{"short/2-of-4", window(4, []int{1 << 20, 2}, 4, 1)},
	{"short/3-of-4", window(1, []int{1080 * 1920, 3}, 4, 1)},
	{"short/3-into-4", layout{1, []int{1080 * 1920, 3}, []int{4, 1}, []int{3, 1}}},
	{"short/5-of-7", window(4, []int{500000, 5}, 7, 1)},
	{"short/bgr", window(1, []int{1080 * 1920, 3}, 3, -1)},
	{"short/mirror", window(1, []int{1080, 1920, 3}, 5760, -3, 1)},
	{"short/step2", window(4, []int{2048, 1024}, 2048, 2)},
	{"short/step5", window(4, []int{600000}, 5)},
	{"short/step16", window(1, []int{500000}, 16)},
	{"short/step100", window(4, []int{50000}, 100)},
	{"short/reverse", window(4, []int{2048, 2048}, 2048, -1)},
	{"short/reverse-40", window(1, []int{100000, 40}, 40, -1)},
	{"fill/16M", layout{4, []int{1 << 22}, []int{1}, nil}},
	{"fill/border", layout{4, []int{2048, 3}, []int{2054, 1}, nil}},
	{"fill/column", window(4, []int{10000, 100}, 1, 0)},
	{"fill/upsample", window(1, []int{540, 2, 960, 2, 3}, 2880, 0, 3, 0, 1)},
	{"fill/tile3", window(1, []int{1000000, 3}, 0, 1)},
	{"transpose/2048x1", permuted(1, []int{2048, 2048}, 1, 0)},
	{"transpose/2048x2", permuted(2, []int{2048, 2048}, 1, 0)},
	{"transpose/2048x4", permuted(4, []int{2048, 2048}, 1, 0)},
	{"transpose/odd1", permuted(1, []int{1999, 2131}, 1, 0)},
	{"transpose/odd4", permuted(4, []int{1999, 2131}, 1, 0)},
	{"transpose/1024x8", permuted(8, []int{1024, 1024}, 1, 0)},
	{"transpose/1024x16", permuted(16, []int{1024, 1024}, 1, 0)},
	{"transpose/256x4", permuted(4, []int{256, 256}, 1, 0)},
	{"transpose/to-nhwc", permuted(4, []int{64, 65536}, 1, 0)},
	{"transpose/to-nhwc-odd", permuted(4, []int{45, 90001}, 1, 0)},
	{"transpose/odd2", permuted(2, []int{2999, 2131}, 1, 0)},
	{"transpose/to-nchw", permuted(4, []int{65536, 64}, 1, 0)},
	{"transpose/rgb", permuted(1, []int{1080, 1920, 3}, 1, 0, 2)},
	{"transpose/3x3s", permuted(4, []int{100000, 3, 3}, 0, 2, 1)},
	{"transpose/patches", permuted(4, []int{8, 3, 14, 16, 14, 16}, 0, 2, 4, 3, 5, 1)},
	{"transpose/pixel-shuffle", permuted(4, []int{16, 2, 2, 200, 200}, 0, 3, 1, 4, 2)},
	{"transpose/reverse-axes", permuted(4, []int{31, 33, 35, 37}, 3, 2, 1, 0)},
	{"transpose/reverse-short", permuted(4, []int{6, 5, 6, 5, 6, 5, 6, 5}, 7, 6, 5, 4, 3, 2, 1, 0)},
	{"transpose/reverse-image", permuted(1, []int{1080, 1920, 3}, 2, 1, 0)},
	{"transpose/reverse-planes", permuted(1, []int{3, 1080, 1920}, 2, 1, 0)},
	{"transpose/filters", permuted(4, []int{512, 256, 3, 3}, 2, 3, 1, 0)},
	{"transpose/8x8s", permuted(4, []int{20000, 8, 8}, 0, 2, 1)},
	{"planes/from3x1", permuted(1, []int{1080 * 1920, 3}, 1, 0)},
	{"planes/to3x1", permuted(1, []int{3, 1080 * 1920}, 1, 0)},
	{"planes/from3x4", permuted(4, []int{500000, 3}, 1, 0)},
	{"planes/to3x4", permuted(4, []int{3, 500000}, 1, 0)},
	{"planes/from7x1", permuted(1, []int{500000, 7}, 1, 0)},
	{"planes/to7x1", permuted(1, []int{7, 500000}, 1, 0)},
	{"planes/from11x1", permuted(1, []int{500000, 11}, 1, 0)},
	{"planes/to11x1", permuted(1, []int{11, 500000}, 1, 0)},
	{"planes/from5x4", permuted(4, []int{300000, 5}, 1, 0)},
	{"planes/to5x4", permuted(4, []int{5, 300000}, 1, 0)},
}

var benchDst, benchSrc [32 << 20]byte

// BenchmarkCopy reports the bytes written per second.
func BenchmarkCopy(b *testing.B) {
	dst, src := benchDst[:], benchSrc[:]
	for i := range src {
		dst[i], src[i] = 1, byte(i)
	}
	for _, c := range benchmarks {
		for _, tier := range isa.Usable() {
			b.Run(fmt.Sprint(c.name, "/", tier), func(b *testing.B) {
				b.SetBytes(int64(dense(c.shape...)[0] * c.shape[0] * c.width))
				if c.src == nil {
					for b.Loop() {
						Fill(tier, src[:c.width], c.shape, unsafe.Pointer(&dst[0]), c.dst)
					}
					return
				}
				_, origin := c.span(c.src)
				for b.Loop() {
					Copy(tier, c.width, c.shape, unsafe.Pointer(&dst[0]), c.dst, unsafe.Pointer(&src[origin]), c.src)
				}
			})
		}
	}
}
