package gpu_test

import (
	"testing"

	"github.com/tenon/tenon/device/driver"
	"github.com/tenon/tenon/internal/gpu"
	"github.com/tenon/tenon/internal/testkit/check"
)

func TestPlansFillOnlyTheRoomThatThereIs(t *testing.T) {
	for name, c := range map[string]struct {
		items, shared int
		want          [4]int
	}{
		"unknown": {0, 0, [4]int{20480, 20, 40, 60}},
		"H100":    {2048, 228 << 10, [4]int{20480, 20, 40, 60}},
		"RTX":     {1536, 100 << 10, [4]int{15360, 10, 20, 60}},
		"T4":      {1024, 64 << 10, [4]int{10240, 10, 10, 40}},
	} {
		q := gpu.NewLibrary(nil, driver.Info{ComputeUnits: 10, UnitItems: c.items, UnitSharedMemory: c.shared}, nil).NewQueue(nil)
		f := &gpu.Function{GroupSize: 256}
		got := [4]int{q.ItemsToFill(), q.GroupsToFill(f, 2, 85<<10), q.GroupsToFill(f, 4, 48<<10), q.GroupsToFill(f, 6, 0)}
		check.Equal(t, name, got, c.want)
	}
}
