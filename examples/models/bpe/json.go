package bpe

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// tokenizerFile is tokenizer.json.
type tokenizerFile struct {
	Added []struct {
		ID                      int32
		Content                 string
		Special, LStrip, RStrip bool
	} `json:"added_tokens"`
	Normalizer    stage
	PreTokenizer  stage `json:"pre_tokenizer"`
	PostProcessor stage `json:"post_processor"`
	Model         struct {
		Type         string
		Vocab        json.RawMessage
		Merges       []mergeText
		ByteFallback bool `json:"byte_fallback"`
		IgnoreMerges bool `json:"ignore_merges"`
	}
}

// A stage has the fields of every kind of pre-tokenizer and post-processor that is supported.
type stage struct {
	Type                      string
	PreTokenizers, Processors []stage // of a Sequence

	Pattern          struct{ Regex string } // of a Split
	Behavior         string
	Invert           bool
	IndividualDigits bool  `json:"individual_digits"`
	AddPrefixSpace   bool  `json:"add_prefix_space"` // of a ByteLevel
	UseRegex         *bool `json:"use_regex"`

	Single        []struct{ SpecialToken *struct{ ID string } } // of a TemplateProcessing
	SpecialTokens map[string]struct{ IDs []int64 }              `json:"special_tokens"`
}

// A mergeText is stored as "a b" or as ["a", "b"].
type mergeText string

func (m *mergeText) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		return json.Unmarshal(text, (*string)(m))
	}
	var pair []string
	err := json.Unmarshal(text, &pair)
	*m = mergeText(strings.Join(pair, " "))
	return err
}

// FromFolder reads tokenizer.json, and any chat template in tokenizer_config.json or chat_template.jinja.
func FromFolder(folder string) (*Tokenizer, error) {
	path := filepath.Join(folder, "tokenizer.json")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	t.chat, err = readChat(folder)
	return t, err
}

func parse(text []byte) (*Tokenizer, error) {
	var file tokenizerFile
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	kind := cmp.Or(file.Model.Type, "BPE")
	if file.Model.ByteFallback {
		kind = "SentencePiece " + kind
	}
	if kind != "BPE" {
		return nil, fmt.Errorf("the vocabulary is %s, and only byte-level BPE is supported", kind)
	} else if file.Normalizer.Type != "" {
		return nil, fmt.Errorf("the vocabulary has the normalizer %s, which is not supported", file.Normalizer.Type)
	}
	patterns, err := file.PreTokenizer.patterns()
	if err != nil {
		return nil, err
	}
	t := &Tokenizer{spellings: map[int32]string{}, added: map[string]int32{}, wholeWords: file.Model.IgnoreMerges}
	if err := json.Unmarshal(file.Model.Vocab, &t.ids); err != nil {
		return nil, err
	}
	for spelling, id := range t.ids {
		t.spellings[id] = spelling
	}
	for _, token := range file.Added {
		if token.LStrip || token.RStrip {
			return nil, fmt.Errorf("the vocabulary's token %q strips spaces, which is not supported", token.Content)
		}
		if t.added[token.Content], t.spellings[token.ID] = token.ID, token.Content; token.Special {
			delete(t.spellings, token.ID)
		}
	}
	for _, processor := range append(file.PostProcessor.Processors, file.PostProcessor) {
		side := &t.prefix
		for _, piece := range processor.Single {
			if piece.SpecialToken == nil { // the text itself
				side = &t.suffix
			} else {
				*side = append(*side, processor.SpecialTokens[piece.SpecialToken.ID].IDs...)
			}
		}
	}
	merges := make([]string, len(file.Model.Merges))
	for i, m := range file.Model.Merges {
		merges[i] = string(m)
	}
	return t, t.compile(merges, patterns)
}

// patterns returns what a pre-tokenizer splits by. It must end by spelling the bytes.
func (s stage) patterns() (patterns []string, err error) {
	stages := s.PreTokenizers
	if len(stages) == 0 {
		stages = []stage{s}
	}
	for i, s := range stages {
		switch isLast := i == len(stages)-1; {
		case isLast && s.Type == "ByteLevel" && !s.AddPrefixSpace:
			if s.UseRegex == nil || *s.UseRegex {
				patterns = append(patterns, gpt2Pattern)
			}
		case !isLast && s.Type == "Digits" && s.IndividualDigits:
			patterns = append(patterns, digitPattern)
		case !isLast && s.Type == "Split" && s.Behavior == "Isolated" && !s.Invert && s.Pattern.Regex != "":
			patterns = append(patterns, s.Pattern.Regex)
		default:
			return nil, fmt.Errorf("the vocabulary's pre-tokenizer %q is not supported as it is set: only byte-level BPE is, split by digits or patterns", s.Type)
		}
	}
	return patterns, nil
}

func readChat(folder string) (c chat, err error) {
	path, config := filepath.Join(folder, "tokenizer_config.json"), map[string]any{}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	c = chat{textOf(config["chat_template"]), textOf(config["bos_token"]), textOf(config["eos_token"])}
	if text, err = os.ReadFile(filepath.Join(folder, "chat_template.jinja")); errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	c.template = string(text)
	return c, err
}

// textOf takes a string, a token with its content, or a list of named templates.
func textOf(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case map[string]any:
		return textOf(value["content"])
	case []any:
		for _, entry := range value {
			if named, _ := entry.(map[string]any); named["name"] == "default" {
				return textOf(named["template"])
			}
		}
	}
	return ""
}
