package units

import "testing"

func TestSpelling(t *testing.T) {
	for _, c := range [][2]string{
		{Time(0), "0 ns"}, {Time(999), "999 ns"}, {Time(1000), "1.00 µs"}, {Time(9996), "10.0 µs"},
		{Time(99_960), "100 µs"}, {Time(999_600), "1.00 ms"}, {Time(5000e9), "5000 s"},
		{Bytes(1023), "1023 B"}, {Bytes(3 << 19), "1.50 MiB"}, {Bytes(80 << 30), "80.0 GiB"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
