// Command cliffs looks for calls that cost far more than their neighbours.
//
//	go run ./bench/cliffs -run 'size/Transpose' -max 1073741824
//
// It prints a line for each series of calls that has a cliff, marked with "!". A series is named sweep/call/dtype:
//
//	size     16 elements and up, tenfold, on one thread; the cost is held against a plain copy, which meets the same caches.
//	         After each "+" are the KiB that the call allocates
//	inner    an inner axis of 1 to 17 and some longer, against a long one
//	stride   a power of two on a side, against its odd neighbours
//	dtype    each op and cast in each dtype, against its cost in float32
//	threads  sizes from 4 Ki elements, in a burst of calls; the time on every thread over that on one
//	cold     the same, for a call that finds the threads asleep
//
// The last two are for the CPU alone, where -jobs shares the first four among processes.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/device"
	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	"github.com/tenon/tenon/tensor"
)

var (
	maxBytes = flag.Int("max", 1<<30, "the size of the largest operand, in `bytes`")
	verbose  = flag.Bool("v", false, "print the series that have no cliff too")

	target *device.Device
)

func onHost() bool { return target == device.Host() }

// A series is calls that should cost about the same, in its unit.
type series struct {
	name, unit string
	dtype      tensor.DType
	allThreads bool
	measure    func(points int) ([]point, error) // may stop after so many
}

type point struct {
	label, note string
	value       float64
	cliff       bool
}

// throughLastCliff counts the points up to the last cliff.
func throughLastCliff(points []point) int {
	n := len(points)
	for n > 0 && !points[n-1].cliff {
		n--
	}
	return n
}

// confirmed measures again while there is a cliff, and keeps those that are there every time: noise makes many.
func (s series) confirmed() ([]point, error) {
	const all = 100
	inputStock.keepOnly(s.dtype)
	outputStock.keepOnly(s.dtype)
	points, err := s.measure(all)
	for try := 0; try < 2 && err == nil && throughLastCliff(points) > 0; try++ {
		var again []point
		again, err = s.measure(throughLastCliff(points))
		for i, p := range again {
			if points[i].cliff && (!p.cliff || p.value < points[i].value) {
				points[i] = p
			}
		}
	}
	return points, cmp.Or(err, fault)
}

// line measures the series, and describes it.
func (s series) line() string {
	points, err := s.confirmed()
	if err != nil {
		log.Fatalf("%s: %v", s.name, err)
	}
	var line strings.Builder
	fmt.Fprintf(&line, "%s (%s)", s.name, s.unit)
	for _, p := range points {
		if fmt.Fprintf(&line, " %s:%.3g%s", p.label, p.value, p.note); p.cliff {
			line.WriteString("!")
		}
	}
	return line.String()
}

func main() {
	pattern := flag.String("run", "", "a regular expression for the series to run")
	name := flag.String("device", "cpu", "the device to sweep")
	jobs := flag.Int("jobs", 1, "the processes that share the series on one thread; each takes about five times -max of memory")
	isJob := flag.Bool("job", false, "be one of those processes")
	flag.Parse()
	filter, err := regexp.Compile(*pattern)
	if err != nil {
		log.Fatal(err)
	}
	if target, err = device.Open(*name); err != nil {
		log.Fatal(err)
	}
	all := slices.DeleteFunc(allSeries(), func(s series) bool { return !filter.MatchString(s.name) })
	if *isJob {
		serve(all)
		return
	}
	start, found, shared := time.Now(), 0, 0
	report := func(line string) {
		cliff := strings.Contains(line, "!")
		if cliff {
			found++
		}
		if cliff || *verbose {
			fmt.Println(line)
		}
	}
	if *jobs > 1 && onHost() {
		for shared < len(all) && !all[shared].allThreads {
			shared++
		}
		if err := measureInProcesses(shared, *jobs, report); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%d series on one thread took %.0f s\n", shared, time.Since(start).Seconds())
	}
	for _, s := range all[shared:] {
		report(s.line())
	}
	fmt.Printf("%d of %d series have a cliff, after %.0f s\n", found, len(all), time.Since(start).Seconds())
}
