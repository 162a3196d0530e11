package minilm

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gomlx/go-huggingface/tokenizers/api"
	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"
)

const (
	// MaxTokens is where sentence-transformers cuts a text, for this model.
	MaxTokens = 256
	// A longer word is unknown.
	maxWordRunes = 100
)

// A Tokenizer gives the same tokens as Python's. It adapts hftokenizer, which would keep invisible characters,
// measure words in bytes, leave variants of Chinese characters as they are, and take time quadratic in a text's length.
type Tokenizer struct {
	library              *hftokenizer.Tokenizer
	first, last, unknown int32
}

// LoadTokenizer reads a tokenizer.json.
func LoadTokenizer(path string) (*Tokenizer, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	content = wordLimit.ReplaceAll(content, fmt.Appendf(nil, "${1}%d", maxWordRunes*utf8.UTFMax))
	library, err := hftokenizer.NewFromContent(nil, content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	first, err1 := library.SpecialTokenID(api.TokBeginningOfSentence)
	last, err2 := library.SpecialTokenID(api.TokEndOfSentence)
	unknown, err3 := library.SpecialTokenID(api.TokUnknown)
	if err := errors.Join(err1, err2, err3, library.With(api.EncodeOptions{AddSpecialTokens: false})); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Tokenizer{library, int32(first), int32(last), int32(unknown)}, nil
}

// alone are the characters that are words by themselves: punctuation, and Chinese ones.
const alone = `\pP[:punct:]\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}` +
	`\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}`

var (
	nextWord  = regexp.MustCompile(`\[[A-Z]+\]|[` + alone + `]|[^\s\pZ` + alone + `]+`)
	wordLimit = regexp.MustCompile(`("max_input_chars_per_word":\s*)\d+`)
)

// Encode returns at most MaxTokens tokens, with [CLS] first and [SEP] last.
func (t *Tokenizer) Encode(text string) []int32 {
	tokens := []int32{t.first}
	for text = strings.Map(visible, text); len(tokens) < MaxTokens; {
		at := nextWord.FindStringIndex(text)
		if at == nil {
			break
		}
		word := text[at[0]:at[1]]
		text = text[at[1]:]
		if !strings.HasPrefix(word, "[") { // a special token keeps its capitals
			word = t.library.Normalize(word)
		}
		if utf8.RuneCountInString(word) > maxWordRunes {
			tokens = append(tokens, t.unknown)
			continue
		}
		for _, id := range t.library.Encode(word) {
			tokens = append(tokens, int32(id))
		}
	}
	return append(tokens[:min(len(tokens), MaxTokens-1)], t.last)
}

func visible(r rune) rune {
	if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && !strings.ContainsRune("\t\n\r", r) {
		return -1
	}
	return r
}
