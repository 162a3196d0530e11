//go:build ignore

// gomlx/compute-cuda needs Go 1.27, so go.mod leaves it out. make compare names this file, and builds with cuda.mod.

package main

import _ "github.com/gomlx/compute-cuda"
