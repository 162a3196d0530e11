package bpe

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ardanlabs/jinja"
)

// chat is a model's Jinja template, and the tokens that it may name.
type chat struct{ template, first, last string }

// smolLMChat is SmolLM2's prompt. It serves a vocabulary that has ChatML's tokens and no template.
const smolLMChat = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n" +
	"<|im_start|>user\n{{ messages[0].content }}<|im_end|>\n<|im_start|>assistant\n{{ '' }}"

// EncodeChat returns the tokens that ask the model to reply to a user's message.
func (t *Tokenizer) EncodeChat(message string) ([]int64, error) {
	source := t.chat.template
	if _, isChatML := t.added["<|im_start|>"]; source == "" && isChatML {
		source = smolLMChat
	} else if source == "" {
		return nil, errors.New("the model has no chat template")
	}
	template, err := jinja.Compile(strings.TrimSuffix(source, "\n")) // as Python's Jinja does
	var text string
	if err == nil {
		text, err = template.Render(map[string]any{
			"messages":  []any{map[string]any{"role": "user", "content": message}},
			"bos_token": t.chat.first, "eos_token": t.chat.last, "add_generation_prompt": true,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("the model's chat template: %w", err)
	}
	return t.encode(text), nil
}
