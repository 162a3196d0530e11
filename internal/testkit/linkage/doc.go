// Package linkage tests what a user's build of Tenon is like. It exports nothing.
package linkage
