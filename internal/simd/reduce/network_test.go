package reduce

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/core/isa"
)

func TestANetworkSortsEachColumn(t *testing.T) {
	var network Network
	random := rand.New(rand.NewPCG(1, 2))
	for length := 2; length < 1100; length += 1 + length/40 {
		for _, tier := range isa.Usable() {
			rows := make([]NetworkRow, length)
			var want [NetworkLanes][]int64
			for i := range rows {
				for lane := range want {
					rows[i][lane] = int64(random.Uint64()) >> (9 * lane)
					want[lane] = append(want[lane], rows[i][lane])
				}
			}
			network.Sort(tier, rows)
			for lane, column := range want {
				if slices.Sort(column); !slices.EqualFunc(rows, column, func(row NetworkRow, v int64) bool { return row[lane] == v }) {
					t.Fatalf("%v: column %d of %d rows is not sorted", tier, lane, length)
				}
			}
		}
	}
}
