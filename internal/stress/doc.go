// Package stress has only tests. They give Tenon bad arguments, and devices whose requests fail.
//
// No driver is linked: fake devices take the GPUs' platforms, so every launch plan runs and nothing is compiled.
package stress
