package hostmem

// A refusal is the panic that carries an error from Scratch to Catch.
type refusal struct{ error }

// Scratch is Make for the depths of a kernel, on any of its threads. The kernel must defer Catch.
func Scratch[T any](n int) []T {
	made, err := Make[T](n)
	if err != nil {
		panic(refusal{err})
	}
	return made
}

// Resize returns n elements of any content: those of old if it has room, or else new Scratch.
func Resize[T any](old []T, n int) []T {
	if uint(n) <= uint(cap(old)) {
		return old[:n]
	}
	return Scratch[T](n)
}

// Catch sets err to the error of a Scratch that failed.
func Catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case refusal:
		*err = cause.error
	default:
		panic(cause)
	}
}
