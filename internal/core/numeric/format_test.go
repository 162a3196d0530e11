package numeric

import "testing"

func TestSpelling(t *testing.T) {
	for _, c := range [][2]string{
		{FormatDuration(0), "0 ns"}, {FormatDuration(999), "999 ns"}, {FormatDuration(1000), "1.00 µs"}, {FormatDuration(9996), "10.0 µs"},
		{FormatDuration(99_960), "100 µs"}, {FormatDuration(999_600), "1.00 ms"}, {FormatDuration(5000e9), "5000 s"},
		{FormatBytes(1023), "1023 B"}, {FormatBytes(3 << 19), "1.50 MiB"}, {FormatBytes(80 << 30), "80.0 GiB"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
