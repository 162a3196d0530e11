// Package stress has only tests. They make a call of every op: through its function, with bad arguments,
// on devices whose requests fail, and on a host that is short of memory.
//
// No driver is linked: fake devices take the GPUs' platforms, so every launch plan runs and nothing is compiled.
package stress
