package main

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"unicode/utf8"

	"example.com/models/bpe"
)

// A printer writes the replies in order, each ended by a newline. It streams the first that is still growing.
type printer struct {
	out       io.Writer
	tokenizer *bpe.Tokenizer
	stops     []int64

	mu      sync.Mutex
	replies []reply
	current int // the reply that is being written
	err     error
}

type reply struct {
	unwritten []byte
	ended     bool
}

func newPrinter(out io.Writer, tokenizer *bpe.Tokenizer, stops []int64, replies int) *printer {
	return &printer{out: out, tokenizer: tokenizer, stops: stops, replies: make([]reply, replies)}
}

// add takes a token for each reply, and reports whether more are wanted.
func (p *printer) add(tokens []int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, token := range tokens {
		r := &p.replies[i]
		if r.ended = r.ended || slices.Contains(p.stops, token); !r.ended {
			r.unwritten = p.tokenizer.AppendBytes(r.unwritten, token)
		}
	}
	p.flush()
	return p.current < len(p.replies) && p.err == nil
}

// finish ends every reply where it is.
func (p *printer) finish() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.replies {
		p.replies[i].ended = true
	}
	p.flush()
	return p.err
}

func (p *printer) flush() {
	for ; p.current < len(p.replies) && p.err == nil; p.current++ {
		r := &p.replies[p.current]
		if r.ended {
			r.unwritten = append(r.unwritten, '\n')
		}
		// A character may be split among tokens, so its first bytes wait for the rest.
		whole := 0
		for utf8.FullRune(r.unwritten[whole:]) {
			_, size := utf8.DecodeRune(r.unwritten[whole:])
			whole += size
		}
		_, p.err = p.out.Write(bytes.ToValidUTF8(r.unwritten[:whole], []byte("\uFFFD")))
		if r.unwritten = r.unwritten[whole:]; !r.ended {
			return
		}
	}
}
