// Package gen is the root of the module that generates Tenon's assembly. It is a module of its own so that
// avo stays out of what users compile.
//
// Each directory of cmd generates the package of the same name in internal/simd, and
// "go generate ./..." runs them all. Package vec describes a routine once for every tier; a routine
// that only suits one instruction set uses avo or package neon directly.
package gen

import _ "github.com/mmcloughlin/avo/build" // the x86 back end of every generator
