package cuda

import (
	"strconv"
	"strings"
)

// parameterSizes returns the size in bytes of each parameter of each kernel in a PTX module.
// The driver reads as many arguments as a kernel takes, whatever it was given, so launches check them first.
// A kernel whose declaration is not understood is left out.
func parameterSizes(ptx string) map[string][]int {
	entries := map[string][]int{}
	for _, text := range strings.Split(withoutComments(ptx), ".entry")[1:] {
		header, _, _ := strings.Cut(text, "{")
		name, list, _ := strings.Cut(header, "(")
		list, _, _ = strings.Cut(list, ")")
		if sizes, ok := listSizes(list); ok && len(strings.Fields(name)) > 0 {
			entries[strings.Fields(name)[0]] = sizes
		}
	}
	return entries
}

func withoutComments(ptx string) string {
	var code strings.Builder
	for {
		before, after, found := strings.Cut(ptx, "/")
		code.WriteString(before + " ")
		switch {
		case !found:
			return code.String()
		case strings.HasPrefix(after, "/"):
			_, ptx, _ = strings.Cut(after, "\n")
		case strings.HasPrefix(after, "*"):
			_, ptx, _ = strings.Cut(after[1:], "*/")
		default:
			ptx = after
		}
	}
}

func listSizes(list string) (sizes []int, ok bool) {
	if strings.TrimSpace(list) == "" {
		return nil, true
	}
	for declaration := range strings.SplitSeq(list, ",") {
		size := declaredSize(declaration)
		if size <= 0 {
			return nil, false
		}
		sizes = append(sizes, size)
	}
	return sizes, true
}

// declaredSize reads a declaration such as ".param .u64 p" or ".param .align 8 .b8 p[24]". It is 0 if unknown.
func declaredSize(declaration string) int {
	declaration, length, isArray := strings.Cut(declaration, "[")
	count := 1
	if isArray {
		count, _ = strconv.Atoi(strings.Trim(length, "] \t\r\n"))
	}
	for word := range strings.FieldsSeq(declaration) {
		if len(word) > 2 && word[0] == '.' && strings.ContainsAny(word[1:2], "bsuf") {
			bits, _ := strconv.Atoi(word[2:])
			return count * bits / 8
		}
	}
	return 0
}
