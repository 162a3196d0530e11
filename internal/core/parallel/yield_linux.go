package parallel

import "syscall"

// yieldCPU runs any thread that waits for this CPU. The call cannot fail.
func yieldCPU() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
