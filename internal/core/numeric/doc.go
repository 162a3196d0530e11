// Package numeric works on single numbers: half-precision conversions, the math functions whose results must be
// better than package math's, the integer arithmetic of blocking, and times and sizes as text.
package numeric
