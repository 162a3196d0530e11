// Command cliffs looks for calls on the CPU that cost far more than their neighbours.
//
//	go run ./bench/cliffs -run 'size/Transpose' -max 1073741824
//
// It prints a line for each series of calls that has a cliff, marked with "!". A series is named kind/call/dtype:
//
//	size     16 elements and up, tenfold; the cost is held against a plain copy, which meets the same caches
//	memory   the same calls; the bytes that each allocates
//	threads  sizes from 4 Ki elements, in a burst of calls; the time on every thread over that on one
//	cold     the same, for a call that finds the threads asleep
//	inner    an inner axis of 1 to 17 and some longer, against a long one
//	stride   a power of two on a side, against its odd neighbours
//	dtype    each op and cast in each dtype, against its cost in float32
package main

import (
	"flag"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strings"
)

var (
	maxBytes = flag.Int("max", 1<<30, "the size of the largest operand, in `bytes`")
	verbose  = flag.Bool("v", false, "print the series that have no cliff too")
)

// A series is calls that should cost about the same, in its unit.
type series struct {
	name, unit string
	measure    func() ([]point, error)
}

type point struct {
	label string
	value float64
	cliff bool
}

// confirmed measures again while there is a cliff, and keeps those that are there every time: noise makes many.
func (s series) confirmed() ([]point, error) {
	points, err := s.measure()
	for try := 0; try < 2 && err == nil && slices.ContainsFunc(points, func(p point) bool { return p.cliff }); try++ {
		var again []point
		again, err = s.measure()
		for i, p := range again {
			if points[i].cliff && (!p.cliff || p.value < points[i].value) {
				points[i] = p
			}
		}
	}
	return points, err
}

func main() {
	pattern := flag.String("run", "", "a regular expression for the series to run")
	flag.Parse()
	filter, err := regexp.Compile(*pattern)
	if err != nil {
		log.Fatal(err)
	}
	ran, found := 0, 0
	for s := range allSeries {
		if !filter.MatchString(s.name) {
			continue
		}
		points, err := s.confirmed()
		if err != nil {
			log.Fatalf("%s: %v", s.name, err)
		}
		var line strings.Builder
		cliff := false
		for _, p := range points {
			if fmt.Fprintf(&line, " %s:%.3g", p.label, p.value); p.cliff {
				cliff = true
				line.WriteString("!")
			}
		}
		if ran++; cliff {
			found++
		}
		if cliff || *verbose {
			fmt.Printf("%s (%s)%s\n", s.name, s.unit, &line)
		}
	}
	fmt.Printf("%d of %d series have a cliff\n", found, ran)
}
