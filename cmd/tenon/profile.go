package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/tenon/tenon/profile"
)

var profileCommand = &command{
	name:      "profile",
	arguments: "trace.json",
	summary:   "sum up a trace as a table of ops, kernels, transfers and fallbacks",
	help: `Sum up a trace as a table of ops, kernels, transfers and fallbacks. Any program that uses Tenon can write one:

  TENON_PROFILE=trace.json ./program
  tenon profile trace.json`,
	action: summarizeTrace,
}

func summarizeTrace(out *output, _ *cli.Command, args []string) error {
	if len(args) != 1 {
		return usagef("it takes one trace, and got %d", len(args))
	}
	file, err := os.Open(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	summary, err := profile.Read(file)
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	out.printf("%v", summary)
	out.result(summary)
	return nil
}
