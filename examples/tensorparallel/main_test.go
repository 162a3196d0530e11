package main

import (
	"testing"

	"github.com/tenon/tenon/internal/testkit/check"
	"github.com/tenon/tenon/internal/testkit/mpitest"
)

func TestOneRank(t *testing.T) { check.OK(t, run(0)) }

func TestTwoRanks(t *testing.T) {
	mpitest.EachLauncher(t, func(t *testing.T, launcher mpitest.Launcher) {
		output, err := launcher.Run(t, 2, "-test.run=OneRank")
		check.Contains(t, output, "rank 0 of 2, on cpu with hidden units 0 to 511, matches", "rank 1 of 2, on cpu with hidden units 512 to 1023, matches")
		check.OK(t, err)
	})
}
