// Package packing is the stored form of PTX: gzip, over text whose register and label numbers are relative.
//
// The compiler numbers each new register one past the last, so unrolled code never repeats until the numbers are
// differences. That makes the files two fifths smaller.
package packing

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// A marker stands between a name's prefix and its number, less the base of that prefix.
const (
	first = "\x01" // the name's first mention, whose number becomes the base
	again = "\x02"

	reach = 16 // a number further from the base, such as a loop invariant's, repeats better as it is
)

// Pack returns the stored form of text.
func Pack(text string) ([]byte, error) {
	if strings.ContainsAny(text, first+again) {
		return nil, errors.New("the PTX holds a control character")
	}
	bases, seen := map[string]int{}, map[string]bool{}
	text = regexp.MustCompile(`(%[a-z]+|\$L__BB\d+_)[1-9]\d{0,8}\b`).ReplaceAllStringFunc(text, func(name string) string {
		prefix := strings.TrimRight(name, "0123456789")
		number, _ := strconv.Atoi(name[len(prefix):]) // the pattern allows only digits
		difference := number - bases[prefix]
		switch {
		case !seen[name]:
			seen[name], bases[prefix] = true, number
			return prefix + first + strconv.Itoa(difference)
		case max(difference, -difference) <= reach:
			return prefix + again + strconv.Itoa(difference)
		}
		return name
	})
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(w, text)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

// Unpack undoes Pack.
func Unpack(packed []byte) (string, error) {
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", err
	}
	relative, err := io.ReadAll(r)
	if err != nil {
		return "", err
	}
	text, bases := make([]byte, 0, len(relative)+len(relative)/8), map[string]int{}
	for rest := string(relative); ; {
		marker := strings.IndexAny(rest, first+again)
		if marker < 0 {
			return string(append(text, rest...)), nil
		}
		start, end := strings.LastIndexAny(rest[:marker], "%$"), min(marker+2, len(rest))
		for end < len(rest) && rest[end] >= '0' && rest[end] <= '9' {
			end++
		}
		difference, err := strconv.Atoi(rest[marker+1 : end])
		if err != nil || start < 0 {
			return "", errors.New("the packed PTX is damaged")
		}
		prefix := rest[start:marker]
		number := bases[prefix] + difference
		if rest[marker] == first[0] {
			bases[prefix] = number
		}
		text, rest = strconv.AppendInt(append(text, rest[:marker]...), int64(number), 10), rest[end:]
	}
}
