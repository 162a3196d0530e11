//go:build !linux && !darwin

package guard

func mapPages(size int) ([]byte, func() error, error) {
	return make([]byte, size), func() error { return nil }, nil
}
