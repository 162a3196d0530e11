// Package mmap maps files into memory, copy-on-write. A mapping outlives the os.File that it came from.
package mmap
