package movement_test

import (
	"flag"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tenon/tenon/internal/gpu/movement"
	"github.com/tenon/tenon/internal/testkit/gputest"
)

var huge = flag.Bool("huge", false, "copy arrays of more than 2³² elements, in 9 GiB of device memory")

func TestCopyPast32Bits(t *testing.T) {
	if !*huge || strconv.IntSize < 64 {
		t.Skip("needs -huge; TestCopyInPieces takes the same paths")
	}
	gputest.Each(t, func(t *testing.T, d *gputest.Device) {
		r := rand.New(rand.NewPCG(9, 10))
		whole := dense(66001, 66003)
		src, dst := d.Alloc(t, whole.size), d.Alloc(t, whole.size)
		pattern := randomBytes(r, 1000003)
		repeats := dense(whole.size/len(pattern), len(pattern))
		period := dense(1, len(pattern)).broadcast(0, repeats.shape[0])
		if err := movement.Fill(d.Queue, []byte{7}, whole.shape, whole.in(src)); err != nil {
			t.Fatal(err)
		}
		if err := movement.Copy(d.Queue, 1, repeats.shape, repeats.in(src), period.in(gputest.Upload(t, d, pattern))); err != nil {
			t.Fatal(err)
		}
		for _, from := range []view{whole.narrow(1, 1, 66001), whole.permute(1, 0), whole.flip(0).flip(1)} {
			to := dense(from.shape...)
			if err := movement.Copy(d.Queue, 1, to.shape, to.in(dst), from.in(src)); err != nil {
				t.Fatal(err)
			}
			for _, row := range []int{0, 32537, 32538, 65075, to.shape[0] - 1} {
				got := make([]byte, to.shape[1])
				if err := d.Stream.Download(got, dst, row*len(got)); err != nil {
					t.Fatal(err)
				}
				for i, at := range from.narrow(0, row, 1).elements() {
					want := pattern[at%len(pattern)]
					if at >= repeats.size {
						want = 7
					}
					if got[i] != want {
						t.Fatalf("%+v: row %d, column %d is wrong", from, row, i)
					}
				}
			}
		}
	})
}
