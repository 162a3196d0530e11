// Package bpe is the byte-level BPE tokenizer of GPT-2, SmolLM and Llama 3, with a model's chat template.
//
// The one in gomlx/go-huggingface would not do: it lacks the lookahead and the rule for digits that split their words.
package bpe

import (
	"container/heap"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/dlclark/regexp2/v2"
)

// A Tokenizer turns text into tokens and back.
type Tokenizer struct {
	ids       map[string]int32   // by a token's spelling
	spellings map[int32]string   // of the tokens that are shown
	merges    map[[2]int32]merge // by the pair that is joined
	added     map[string]int32   // tokens that are found whole, before the text is split
	findAdded *regexp.Regexp
	splitters []*regexp2.Regexp

	wholeWords     bool    // a word that is a token is taken without merging
	prefix, suffix []int64 // of a raw prompt
	chat           chat
}

type merge struct{ rank, id int32 }

// letters spells each byte as a visible character, as the vocabularies do. byteOf is its inverse.
var letters, byteOf = func() (letters [256]rune, byteOf map[rune]byte) {
	byteOf, spare := map[rune]byte{}, rune(256)
	for b := range letters {
		if letters[b] = rune(b); b <= ' ' || b >= 0x7f && b <= 0xa0 || b == 0xad {
			letters[b], spare = spare, spare+1
		}
		byteOf[letters[b]] = byte(b)
	}
	return letters, byteOf
}()

// The patterns that split a text into words.
const (
	digitPattern  = `\p{N}`
	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// compile finishes a tokenizer whose tokens are known. Each merge is two spellings with a space between.
func (t *Tokenizer) compile(merges, patterns []string) error {
	t.merges = make(map[[2]int32]merge, len(merges))
	for rank, pair := range merges {
		a, b, _ := strings.Cut(pair, " ")
		left, ok1 := t.ids[a]
		right, ok2 := t.ids[b]
		id, ok3 := t.ids[a+b]
		if !ok1 || !ok2 || !ok3 {
			return fmt.Errorf("the merge %q has a token that is not in the vocabulary", pair)
		}
		t.merges[[2]int32{left, right}] = merge{int32(rank), id}
	}
	if len(merges) == 0 {
		return errors.New("the vocabulary has no merges")
	}
	for _, pattern := range patterns {
		splitter, err := regexp2.Compile(pattern)
		if err != nil {
			return err
		}
		t.splitters = append(t.splitters, splitter)
	}
	alternatives := []string{`[^\s\S]`} // which matches nothing
	for _, text := range slices.Sorted(maps.Keys(t.added)) {
		if text != "" {
			alternatives = append(alternatives, regexp.QuoteMeta(text))
		}
	}
	var err error
	if t.findAdded, err = regexp.Compile(strings.Join(alternatives, "|")); err == nil {
		t.findAdded.Longest()
	}
	return err
}

// Encode returns the tokens of a raw prompt, with any that the model wants first, such as Llama 3's <|begin_of_text|>.
func (t *Tokenizer) Encode(text string) []int64 {
	return slices.Concat(t.prefix, t.encode(text), t.suffix)
}

func (t *Tokenizer) encode(text string) (tokens []int64) {
	text, done := strings.ToValidUTF8(text, "\uFFFD"), 0
	for _, at := range t.findAdded.FindAllStringIndex(text, -1) {
		tokens = t.appendSplit(tokens, text[done:at[0]], t.splitters)
		tokens, done = append(tokens, int64(t.added[text[at[0]:at[1]]])), at[1]
	}
	return t.appendSplit(tokens, text[done:], t.splitters)
}

// appendSplit cuts a text at both ends of each match of the first splitter, and gives the pieces to the others.
func (t *Tokenizer) appendSplit(tokens []int64, text string, splitters []*regexp2.Regexp) []int64 {
	if text == "" {
		return tokens
	} else if len(splitters) == 0 {
		return t.appendWord(tokens, text)
	}
	matches, _ := splitters[0].FindAllStringIndex(text, -1) // only a timeout fails, and none is set
	done := 0
	for _, cut := range append(slices.Concat(matches...), len(text)) {
		tokens, done = t.appendSplit(tokens, text[done:cut], splitters[1:]), cut
	}
	return tokens
}

// appendWord starts from a word's bytes, and joins the neighbours of the lowest rank until no merge applies.
func (t *Tokenizer) appendWord(tokens []int64, word string) []int64 {
	type part struct {
		id             int32 // -1 once it has joined the part before it
		previous, next int
	}
	var spelling []rune
	var parts []part
	for _, b := range []byte(word) {
		spelling = append(spelling, letters[b])
		if id, ok := t.ids[string(letters[b])]; ok { // SmolLM lacks a few control characters, and drops them
			parts = append(parts, part{id, len(parts) - 1, len(parts) + 1})
		}
	}
	if id, ok := t.ids[string(spelling)]; ok && t.wholeWords {
		return append(tokens, int64(id))
	}
	mergeAt := func(i int) (m merge, ok bool) {
		if i >= 0 && parts[i].next < len(parts) {
			m, ok = t.merges[[2]int32{parts[i].id, parts[parts[i].next].id}]
		}
		return m, ok
	}
	var queue candidates
	offer := func(i int) {
		if m, ok := mergeAt(i); ok {
			heap.Push(&queue, candidate{m, i})
		}
	}
	for i := range parts {
		offer(i)
	}
	for len(queue) > 0 {
		c := heap.Pop(&queue).(candidate)
		if m, ok := mergeAt(c.at); ok && m == c.merge { // or else one of the two has changed since
			left, right := &parts[c.at], &parts[parts[c.at].next]
			if left.id, left.next, right.id = m.id, right.next, -1; left.next < len(parts) {
				parts[left.next].previous = c.at
			}
			offer(left.previous)
			offer(c.at)
		}
	}
	for i := 0; i < len(parts); i = parts[i].next {
		tokens = append(tokens, int64(parts[i].id))
	}
	return tokens
}

type candidate struct {
	merge
	at int
}

// candidates is a heap, with the lowest rank first, and of equals the leftmost.
type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c *candidates) Push(x any)   { *c = append(*c, x.(candidate)) }

func (c candidates) Less(i, j int) bool {
	return c[i].rank < c[j].rank || c[i].rank == c[j].rank && c[i].at < c[j].at
}

func (c *candidates) Pop() (last any) {
	last, *c = (*c)[len(*c)-1], (*c)[:len(*c)-1]
	return last
}

// AppendBytes appends what a token stands for, which may be part of a character. A control token has no bytes.
func (t *Tokenizer) AppendBytes(text []byte, token int64) []byte {
	spelling := t.spellings[int32(token)]
	if _, isAdded := t.added[spelling]; isAdded {
		return append(text, spelling...)
	}
	for _, letter := range spelling {
		text = append(text, byteOf[letter])
	}
	return text
}
