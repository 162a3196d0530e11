// Command startup imports package ops and reports what that has set going. With GODEBUG=inittrace=1 Go says how long it took.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	_ "github.com/tenon/tenon/ops"
)

func main() {
	maps, _ := os.ReadFile("/proc/self/maps") // on Linux
	fmt.Printf("{\"goroutines\": %d, \"libraries\": %d}\n", runtime.NumGoroutine()-1, strings.Count(string(maps), ".so"))
}
