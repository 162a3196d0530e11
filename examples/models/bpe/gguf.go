package bpe

import (
	"fmt"
	"reflect"
)

// preTokenizers has the patterns that GGUF's names stand for.
var preTokenizers = map[string][]string{
	"gpt-2": {gpt2Pattern}, "smollm": {digitPattern, gpt2Pattern},
	"llama-bpe": {llama3Pattern}, "llama3": {llama3Pattern}, "llama-v3": {llama3Pattern},
}

// The kinds of token that are not made of bytes.
const control, userDefined = 3, 4

// FromGGUF reads the vocabulary in a GGUF file's metadata.
func FromGGUF(metadata map[string]any) (*Tokenizer, error) {
	field := func(name string) any { return metadata["tokenizer.ggml."+name] }
	model, _ := field("model").(string)
	pre, _ := field("pre").(string)
	if model != "gpt2" {
		return nil, fmt.Errorf(`the vocabulary is of the kind %q, and only "gpt2", which is byte-level BPE, is supported`, model)
	} else if preTokenizers[pre] == nil {
		return nil, fmt.Errorf(`the vocabulary's pre-tokenizer is %q, and only "gpt-2", "smollm" and "llama-bpe" are supported`, pre)
	}
	tokens, _ := field("tokens").([]string)
	kinds, _ := field("token_type").([]int32)
	merges, _ := field("merges").([]string)

	isLlama3 := preTokenizers[pre][0] == llama3Pattern
	t := &Tokenizer{ids: make(map[string]int32, len(tokens)), spellings: make(map[int32]string, len(tokens)), added: map[string]int32{}, wholeWords: isLlama3}
	for i, spelling := range tokens {
		t.ids[spelling] = int32(i)
		if i < len(kinds) && (kinds[i] == control || kinds[i] == userDefined) {
			t.added[spelling] = int32(i)
		}
		if i >= len(kinds) || kinds[i] != control {
			t.spellings[int32(i)] = spelling
		}
	}
	// special returns the spelling of the first or last token, and the token itself if a raw prompt gets it.
	special := func(name string, byDefault bool) (spelling string, added []int64) {
		v := reflect.ValueOf(field(name + "_token_id"))
		if !v.CanInt() && !v.CanUint() {
			return "", nil
		}
		id := v.Convert(reflect.TypeFor[int64]()).Int()
		if id < 0 || id >= int64(len(tokens)) {
			return "", nil
		}
		if add, isSet := field("add_" + name + "_token").(bool); add || !isSet && byDefault {
			added = []int64{id}
		}
		return tokens[id], added
	}
	t.chat.first, t.prefix = special("bos", isLlama3)
	t.chat.last, t.suffix = special("eos", false)
	t.chat.template, _ = metadata["tokenizer.chat_template"].(string)
	return t, t.compile(merges, preTokenizers[pre])
}
