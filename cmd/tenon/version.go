package main

import (
	"runtime"
	"runtime/debug"

	"github.com/urfave/cli/v3"
)

var versionCommand = &command{
	name:    "version",
	summary: "print Tenon's version",
	help:    "Print Tenon's version, and the Go release and the system that it was built for.\nThe version is (devel) if the build did not record one, as with go run.",
	action:  printVersion,
}

type versionResult struct {
	Version string `json:"version"`
	Go      string `json:"go"`
	System  string `json:"system"`
}

func printVersion(out *output, _ *cli.Command, args []string) error {
	if len(args) > 0 {
		return usagef("it takes no argument, and got %q", args[0])
	}
	result := versionResult{"(devel)", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		result.Version = build.Main.Version
	}
	out.printf("tenon %s %s %s\n", result.Version, result.Go, result.System)
	out.result(result)
	return nil
}
