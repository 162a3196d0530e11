package bpe

import (
	"slices"
	"strings"
	"testing"

	"example.com/models/internal/llamatest"
	"example.com/models/internal/modeltest"
	"example.com/models/llama"
)

func TestTokensAreThoseOfTransformers(t *testing.T) {
	folder, reference := llamatest.Real(t, llama.Repository)
	for format, tokenizer := range map[string]*Tokenizer{
		"JSON": modeltest.Must(FromFolder(folder)), "GGUF": modeltest.Must(FromGGUF(llamatest.Metadata(folder))),
	} {
		for _, c := range reference.Texts {
			if got := tokenizer.Encode(c.Text); !slices.Equal(got, c.Tokens) {
				t.Errorf("from %s, %.60q gives %v, want %v", format, c.Text, got, c.Tokens)
			}
		}
		for _, c := range reference.Replies {
			if got := modeltest.Must(tokenizer.EncodeChat(c.Text)); c.Chat && !slices.Equal(got, c.Prompt) {
				t.Errorf("from %s, the message %q gives %v, want %v", format, c.Text, got, c.Prompt)
			}
			var text []byte
			for _, token := range c.Tokens {
				text = tokenizer.AppendBytes(text, token)
			}
			if string(text) != c.Reply {
				t.Errorf("from %s, %v is %q, want %q", format, c.Tokens, text, c.Reply)
			}
		}
	}
}

// Llama 3 groups digits by three, takes a word that is a token whole, and starts a prompt with a token of its own.
func TestLlama3Vocabulary(t *testing.T) {
	tokenizer := modeltest.Must(FromGGUF(map[string]any{
		"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "llama-bpe", "tokenizer.ggml.bos_token_id": uint32(0),
		"tokenizer.ggml.tokens": []string{"<s>", "1", "11", "1111", "a", "aaa"}, "tokenizer.ggml.token_type": []int32{control},
		"tokenizer.ggml.merges":   []string{"1 1", "11 11"},
		"tokenizer.chat_template": "{{ bos_token }}{% for m in messages %}{{ m['content'] | trim }}{% endfor %}{% if add_generation_prompt %}1{% endif %}",
	}))
	if got, want := tokenizer.Encode("1111aaa"), []int64{0, 2, 1, 1, 5}; !slices.Equal(got, want) {
		t.Errorf("a prompt gives %v, want %v", got, want)
	}
	if got, want := modeltest.Must(tokenizer.EncodeChat(" aa ")), []int64{0, 4, 4, 1}; !slices.Equal(got, want) {
		t.Errorf("a message gives %v, want %v", got, want)
	}
}

func TestATemplateLosesItsLastNewline(t *testing.T) {
	tokenizer := modeltest.Must(FromGGUF(map[string]any{
		"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "gpt-2", "tokenizer.ggml.merges": []string{"a a"},
		"tokenizer.ggml.tokens": []string{"a", "aa", "Ċ"}, "tokenizer.chat_template": "{{ messages[0].content }}\n\n",
	}))
	if got, want := modeltest.Must(tokenizer.EncodeChat("a")), []int64{0, 2}; !slices.Equal(got, want) {
		t.Errorf("a message gives %v, want %v", got, want)
	}
}

func TestOtherVocabulariesAreRefusedByName(t *testing.T) {
	errOf := func(_ *Tokenizer, err error) error { return err }
	for phrase, err := range map[string]error{
		`"llama"`:       errOf(FromGGUF(map[string]any{"tokenizer.ggml.model": "llama"})),
		`"tekken"`:      errOf(FromGGUF(map[string]any{"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "tekken"})),
		"WordPiece":     errOf(parse([]byte(`{"model": {"type": "WordPiece"}}`))),
		"SentencePiece": errOf(parse([]byte(`{"model": {"type": "BPE", "byte_fallback": true}}`))),
		"NFC":           errOf(parse([]byte(`{"normalizer": {"type": "NFC"}}`))),
		"Metaspace":     errOf(parse([]byte(`{"pre_tokenizer": {"type": "Metaspace"}}`))),
	} {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error is %v, want one with %s", err, phrase)
		}
	}
}
