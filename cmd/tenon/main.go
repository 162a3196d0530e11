// Tenon looks inside the library: at the devices, the kernels and how one is chosen. It also runs any op on
// tensor files, lists what such a file holds, checks a device, and sums up a profile.
//
// Usage:
//
//	tenon devices
//	tenon kernels [op]
//	tenon explain op input... [attribute=value...]
//	tenon run op input... [attribute=value...]
//	tenon inspect file...
//	tenon check [case-file...]
//	tenon profile trace.json
//
// "tenon help command" gives a command's flags. Each has -json. The exit status is 0 on success,
// 1 if the work failed, and 2 if the command line is wrong.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
)

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

const (
	exitOK = iota
	exitFailed
	exitUsage
)

type command struct {
	name, arguments string
	summary, help   string

	// setUp declares the command's flags, and returns what to do once they have been parsed.
	setUp func(flags *flag.FlagSet) action
}

type action func(out *output, args []string) error

var commands = []*command{devicesCommand, kernelsCommand, explainCommand, runCommand, inspectCommand, checkCommand, profileCommand}

// A usageError is a fault in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func run(args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		fmt.Fprint(stderr, overview())
		return exitUsage
	}
	out := &output{w: stdout}
	if help := []string{"help", "-h", "-help", "--help"}; slices.Contains(help, args[0]) {
		if len(args) == 1 || slices.Contains(help, args[1]) {
			out.printf("%s", overview())
			return report(stderr, "tenon", out.err)
		}
		args = []string{args[1], "-help"}
	}
	c, err := choose("command", args[0], commands, func(c *command) string { return c.name })
	if err != nil {
		return report(stderr, "tenon", err)
	}
	err = c.run(out, args[1:])
	return report(stderr, "tenon "+c.name, errors.Join(err, out.err))
}

// report prints a program's error, if it has one, and returns its exit status.
func report(stderr io.Writer, program string, err error) int {
	if err == nil {
		return exitOK
	}
	fmt.Fprintf(stderr, "%s: %v\n", program, err)
	if _, misused := errors.AsType[usageError](err); misused {
		fmt.Fprintf(stderr, "See '%s -help'.\n", program)
		return exitUsage
	}
	return exitFailed
}

func (c *command) run(out *output, args []string) error {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&out.json, "json", false, "print JSON")
	act := c.setUp(flags)
	args, err := parseFlags(flags, args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		out.printf("Usage: %s\n\n%s\n\nFlags:\n", strings.TrimSpace("tenon "+c.name+" [flags] "+c.arguments), c.help)
		flags.SetOutput(out)
		flags.PrintDefaults()
		return nil
	case err != nil:
		return usageError{err}
	}
	return act(out, args)
}

// parseFlags takes flags from anywhere before a "--", and returns the other arguments. A negative number is no flag.
func parseFlags(flags *flag.FlagSet, args []string) (rest []string, err error) {
	for len(args) > 0 {
		taken := 1
		switch arg := args[0]; {
		case arg == "--":
			return append(rest, args[1:]...), nil
		case !strings.HasPrefix(arg, "-") || arg == "-" || isNumbers(arg):
			rest = append(rest, arg)
		default:
			if f := flags.Lookup(strings.TrimLeft(arg, "-")); f != nil && len(args) > 1 {
				if _, isSwitch := f.Value.(interface{ IsBoolFlag() bool }); !isSwitch {
					taken++
				}
			}
			if err := flags.Parse(args[:taken]); err != nil {
				return nil, err
			}
		}
		args = args[taken:]
	}
	return rest, nil
}

func overview() string {
	var text strings.Builder
	text.WriteString("Tenon is the kernel layer for tensor code in Go. This command looks inside it.\n\n" +
		"Usage: tenon command [flags] [arguments]\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(&text, "  %-9s%s\n", c.name, c.summary)
	}
	text.WriteString("\nSee 'tenon help command' for one of them. Each takes -json.\n" +
		"The exit status is 0 on success, 1 if the work failed, and 2 if the command line is wrong.\n")
	return text.String()
}
