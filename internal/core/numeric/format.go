package numeric

import (
	"fmt"
	"time"
)

// FormatDuration returns text such as "12.3 µs".
func FormatDuration(d time.Duration) string { return scaled(int64(d), 1000, "ns", "µs", "ms", "s") }

// FormatBytes returns text such as "1.50 MiB".
func FormatBytes(n int64) string { return scaled(n, 1024, "B", "KiB", "MiB", "GiB", "TiB") }

func scaled(n int64, step float64, names ...string) string {
	value, unit := float64(n), 0
	for ; value >= step-0.5 && unit < len(names)-1; unit++ {
		value /= step
	}
	decimals := 0
	if unit > 0 && value < 9.995 {
		decimals = 2
	} else if unit > 0 && value < 99.95 {
		decimals = 1
	}
	return fmt.Sprintf("%.*f %s", decimals, value, names[unit])
}
