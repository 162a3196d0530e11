// Package compat tests that the programs and files of earlier releases still work.
// Each folder of testdata is named for a release's commit, and must not be changed to suit a later one.
package compat
