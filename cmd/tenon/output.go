package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// An output is standard output. It keeps the first error, so that a full disk is a failure.
type output struct {
	w    io.Writer
	json bool
	err  error
}

func (o *output) Write(text []byte) (n int, err error) {
	if o.err == nil {
		n, o.err = o.w.Write(text)
	}
	return n, o.err
}

// printf prints text for people, unless JSON is wanted.
func (o *output) printf(format string, args ...any) {
	if !o.json {
		fmt.Fprintf(o, format, args...)
	}
}

// table is printf for rows that are set in columns.
func (o *output) table(rows [][]string) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder cannot fail
	for line := range strings.Lines(text.String()) {
		o.printf("%s\n", strings.TrimRight(line, " \n"))
	}
}

// result prints a command's result if JSON is wanted.
func (o *output) result(value any) {
	if !o.json {
		return
	}
	encoder := json.NewEncoder(o)
	encoder.SetEscapeHTML(false)
	o.err = encoder.Encode(value)
}

// printable quotes text from a file if it could upset a terminal or a table.
func printable(text string) string {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// list returns items, as an empty list and not as null in JSON.
func list[T any](items []T) []T { return append([]T{}, items...) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// causes takes apart what errors.Join has put together.
func causes(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	return nil
}
