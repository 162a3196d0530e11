package workload

import (
	"encoding/json"
	"io"
)

// Serve is the Go side of server.py. It sends a greeting, and then answers each line of JSON with another.
func Serve[Request, Reply any](requests io.Reader, replies io.Writer, greeting Reply, answer func(Request) Reply) error {
	decoder, encoder := json.NewDecoder(requests), json.NewEncoder(replies)
	for reply := greeting; ; {
		if err := encoder.Encode(reply); err != nil || !decoder.More() {
			return err
		}
		var request Request
		if err := decoder.Decode(&request); err != nil {
			return err
		}
		reply = answer(request)
	}
}
