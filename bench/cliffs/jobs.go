package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
)

// measureInProcesses has copies of this program measure the first count series, and reports their lines one at a time.
func measureInProcesses(count, jobs int, report func(line string)) error {
	var (
		next      atomic.Int64
		reporting sync.Mutex
		group     sync.WaitGroup
	)
	supervise := func() error {
		job := exec.CommandContext(context.Background(), os.Args[0], slices.Concat(os.Args[1:], []string{"-job"})...)
		job.Env, job.Stderr = append(os.Environ(), "GOMAXPROCS=1"), os.Stderr
		requests, errIn := job.StdinPipe()
		replies, errOut := job.StdoutPipe()
		if err := errors.Join(errIn, errOut, job.Start()); err != nil {
			return err
		}
		lines := bufio.NewScanner(replies)
		for i := next.Add(1) - 1; i < int64(count); i = next.Add(1) - 1 {
			if _, err := fmt.Fprintln(requests, i); err != nil || !lines.Scan() {
				break // Wait says why
			}
			reporting.Lock()
			report(lines.Text())
			reporting.Unlock()
		}
		return errors.Join(requests.Close(), job.Wait())
	}
	failures := make([]error, jobs)
	for i := range failures {
		group.Go(func() { failures[i] = supervise() })
	}
	group.Wait()
	return errors.Join(failures...)
}

// serve answers the number of a series with its line, until the input ends.
func serve(all []series) {
	for i := 0; ; fmt.Println(all[i].line()) {
		if _, err := fmt.Scanln(&i); err != nil {
			return
		}
	}
}
