// Package platformtest holds the tests that the CUDA and OpenCL platforms share. It has no code of its own.
package platformtest
