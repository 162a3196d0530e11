package machine

import "testing"

func TestSizeClasses(t *testing.T) {
	lastClass, lastRounded := -1, 0
	for size := 1; size <= 2*smallHostLimit; size++ {
		class, rounded := sizeClass(size)
		if rounded < size || rounded%minBlock != 0 || rounded-size >= max(size/4, minBlock) {
			t.Fatalf("%d rounds to %d", size, rounded)
		}
		if (rounded != lastRounded) != (class == lastClass+1) || size <= smallHostLimit && class >= len(smallHostPools) {
			t.Fatalf("%d has class %d and size %d, after class %d and size %d", size, class, rounded, lastClass, lastRounded)
		}
		lastClass, lastRounded = class, rounded
	}
}
