package hostmem

// Held returns what counts against the capacity.
func Held() int64 {
	held, _ := fits(0)
	return held
}
