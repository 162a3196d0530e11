// Package conformance runs package opstest on every built-in kernel. It has only tests.
//
// They are sized for continuous integration. Flags ask for more, or for one case:
//
//	go test ./internal/testkit/conformance -run 'Kernels/opencl' -cases 200 -ops Sum,Mean -dtypes float16
//	go test ./internal/testkit/conformance -run 'Kernels/cpu' -only 'Add/float32/7@cpu/avx2'
package conformance
