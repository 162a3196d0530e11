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
//	tenon version
//
// "tenon help command" gives a command's flags. Each has -json. The exit status is 0 on success,
// 1 if the work failed, and 2 if the command line is wrong.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	_ "github.com/tenon/tenon/ops/cuda"
	_ "github.com/tenon/tenon/ops/opencl"
	_ "github.com/tenon/tenon/ops/sycl"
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

	flags  func() []cli.Flag // nil if it has only -json
	action func(out *output, flags *cli.Command, args []string) error
}

var commands = []*command{devicesCommand, kernelsCommand, explainCommand, runCommand, inspectCommand, checkCommand, profileCommand, versionCommand}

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

const helpTemplate = `Usage: {{.UsageText}}

{{.Description}}

Flags:{{range .VisibleFlags}}
  {{.}}{{end}}
`

func (c *command) run(out *output, args []string) error {
	parser := cli.Command{
		Name: c.name, UsageText: strings.TrimSpace("tenon " + c.name + " [flags] " + c.arguments), Description: c.help,
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print JSON", Destination: &out.json}},
		Writer: out, CustomRootCommandHelpTemplate: helpTemplate, HideHelpCommand: true, DisableSliceFlagSeparator: true,

		Action: func(_ context.Context, line *cli.Command) error {
			return c.action(out, line, replaceSigns(line.Args().Slice(), minusSign, "-"))
		},
		CommandNotFound: func(_ context.Context, line *cli.Command, _ string) { _ = cli.ShowRootCommandHelp(line) }, // -help beside arguments
		OnUsageError:    func(_ context.Context, _ *cli.Command, err error, _ bool) error { return usageError{err} },
		ExitErrHandler:  func(context.Context, *cli.Command, error) {}, // report prints it
	}
	if c.flags != nil {
		parser.Flags = append(parser.Flags, c.flags()...)
	}
	return parser.Run(context.Background(), append([]string{c.name}, replaceSigns(args, "-", minusSign)...))
}

// minusSign stands for the hyphen of a negative number during parsing. The parser would take -inf for a flag, and no flag after -1.
const minusSign = "\u2212"

func replaceSigns(args []string, from, to string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		rest, signed := strings.CutPrefix(arg, from)
		if number, _ := cutDevice(rest); signed && isNumbers("-"+number) {
			args[i] = to + rest
		}
	}
	return args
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
