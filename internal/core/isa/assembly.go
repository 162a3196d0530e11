//go:build !purego

package isa

const hasAssembly = true
