// Package memorytest checks, through the public API, that the host refuses memory which it lacks. It has only tests.
//
// They change what package hostmem takes the capacity to be, so they need a process of their own. In that package's
// folder they would have every importer of it compiled a second time.
package memorytest
