package parallel

import (
	"slices"
	"sync/atomic"
	"testing"
	"unsafe"
)

func TestPrefetchingFollowsThePrefetchPlan(t *testing.T) {
	const unit = prefetchLimit / 4
	memory := make([]byte, 16*unit)
	last := (*PrefetchPlan)(nil).Prepend(memory[:12*unit])
	first := last.Prepend(nil).Prepend(memory[12*unit:])
	var p prefetcher
	for i, c := range []struct {
		upcoming *PrefetchPlan
		want     []uintptr // the units that the second of two helpers fetches
	}{{first, []uintptr{14, 15, 6, 7}}, {first, nil}, {last, []uintptr{8, 9}}, {first, nil}, {first.Prepend(memory[:8*unit]), []uintptr{4, 5, 6, 7}}, {last, []uintptr{6, 7, 8, 9}}} {
		var got []uintptr
		for address, ok := p.next(c.upcoming, 1, 2, unit); ok; address, ok = p.next(c.upcoming, 1, 2, unit) {
			got = append(got, (address-uintptr(unsafe.Pointer(&memory[0])))/unit)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("call %d fetches %v, want %v", i, got, c.want)
		}
	}
}

func TestAPrefetchPlanMayNameUnmappedMemory(t *testing.T) {
	Hold()
	defer Release()
	Expect(&PrefetchPlan{start: 4096, size: 1 << 24, total: 1 << 24})
	defer Expect(nil)
	var covered atomic.Int64
	for range 100 {
		For(1000, 1, func(lo, hi int) { covered.Add(int64(hi - lo)) })
	}
	if got := covered.Load(); got != 100*1000 {
		t.Errorf("the loops covered %d indices", got)
	}
}
