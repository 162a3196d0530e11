package machine

import "testing"

func TestABufferOutlivesBillionsOfAbandonedViews(t *testing.T) {
	b, err := host.stream.Alloc(2 * smallHostLimit)
	if err != nil {
		t.Fatal(err)
	}
	for range 4 {
		b.refs.Add(1<<30 - 1)
	}
	for range 4 {
		b.Retain()
	}
	b.Release()
	if b.refs.Load() == 0 {
		t.Error("the count wrapped round, so the buffer was recycled while in use")
	}
}
