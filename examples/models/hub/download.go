package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/schollz/progressbar/v3"
)

// firstWait is the pause before the first retry. It is a variable for the tests.
var firstWait = time.Second

// A remote is a file on the hub.
type remote struct {
	url, token string
	progress   io.Writer

	size   int64 // -1 until a reply gives it
	commit string
}

var (
	commitHash = regexp.MustCompile(`^[0-9a-f]+$`)
	limitReset = regexp.MustCompile(`\br=0; *t=(\d+)`) // in a RateLimit header
)

// describe asks for the file's size and commit.
func (r *remote) describe(ctx context.Context) error {
	return r.retry(ctx, func() error {
		err := r.request(ctx, http.MethodHead, 0, "HF_HUB_ETAG_TIMEOUT", func(reply *http.Response, _ io.Reader) error {
			r.size = reply.ContentLength
			if linked := reply.Header.Get("X-Linked-Size"); linked != "" {
				r.size, _ = strconv.ParseInt(linked, 10, 64) // a wrong size fails the download
			}
			for ; reply != nil && r.commit == ""; reply = reply.Request.Response {
				r.commit = commitHash.FindString(reply.Header.Get("X-Repo-Commit"))
			}
			return nil
		})
		if cause, ok := errors.AsType[*net.OpError](err); ok && cause.Op == "dial" { // no network
			return backoff.Permanent(err)
		}
		return err
	})
}

// download resumes after a failure, for as long as a round of retries gets further than the last.
func (r *remote) download(ctx context.Context, path string) error {
	bar := progressbar.NewOptions64(max(r.size, 1),
		progressbar.OptionSetWriter(r.progress), progressbar.OptionSetDescription(filepath.Base(path)),
		progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond))
	defer fmt.Fprintln(r.progress)
	return save(path, func(file *os.File) error {
		var have int64
		receive := func(reply *http.Response, body io.Reader) error {
			if reply.StatusCode != http.StatusPartialContent {
				if have = 0; r.size < 0 {
					r.size = reply.ContentLength
				}
			}
			if r.size < 0 {
				return backoff.Permanent(errors.New("the server gives no length, so a file that is cut short would look whole"))
			}
			bar.ChangeMax64(max(r.size, 1))
			_ = bar.Set64(have) // it is within the bar's range
			n, err := io.Copy(io.NewOffsetWriter(file, have), io.TeeReader(io.LimitReader(body, r.size-have), bar))
			if have += n; err != nil || have < r.size {
				return fmt.Errorf("the reply stopped at %d of %d bytes: %w", have, r.size, cmp.Or(err, io.ErrUnexpectedEOF))
			}
			if extra, _ := io.CopyN(io.Discard, body, 1); extra > 0 {
				return backoff.Permanent(fmt.Errorf("the reply has more than the file's %d bytes", r.size))
			}
			return nil
		}
		for before := have; ; before = have {
			err := r.retry(ctx, func() error { return r.request(ctx, http.MethodGet, have, "HF_HUB_DOWNLOAD_TIMEOUT", receive) })
			if err == nil || have <= before || have == r.size || ctx.Err() != nil {
				return err
			}
		}
	})
}

func (r *remote) retry(ctx context.Context, try func() error) error {
	const tries = 6
	waits := &backoff.ExponentialBackOff{InitialInterval: firstWait, Multiplier: 2, MaxInterval: 8 * firstWait}
	_, err := backoff.Retry(ctx, func() (any, error) { return nil, try() }, backoff.WithBackOff(waits), backoff.WithMaxTries(tries),
		backoff.WithNotify(func(err error, wait time.Duration) { fmt.Fprintf(r.progress, "\n%v; trying again in %v\n", err, wait) }))
	return err
}

var client = http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return backoff.Permanent(errors.New("too many redirects"))
	case next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Size") != "":
		return http.ErrUseLastResponse
	case next.URL.Host != via[0].URL.Host: // package http would send the token to a subdomain or another port
		next.Header.Del("Authorization")
	}
	return nil
}}

// request asks for the file from an offset on. It fails once the server has been silent for the seconds in a variable.
func (r *remote) request(ctx context.Context, method string, offset int64, variable string, use func(*http.Response, io.Reader) error) error {
	timeout, err := time.ParseDuration(os.Getenv(variable) + "s")
	if err != nil || timeout <= 0 {
		timeout = 10 * time.Second
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("the server sent nothing for %v (%s)", timeout, variable)) })
	defer watchdog.Stop()

	request, err := http.NewRequestWithContext(ctx, method, r.url, nil)
	if err != nil {
		return backoff.Permanent(err)
	}
	request.Header.Set("Accept-Encoding", "identity") // so that lengths and offsets are the file's
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if err := refusal(reply); err != nil {
		return err
	}
	return use(reply, io.TeeReader(reply.Body, resetter{watchdog, timeout}))
}

// A resetter restarts a timer at each write.
type resetter struct {
	timer   *time.Timer
	timeout time.Duration
}

func (r resetter) Write(p []byte) (int, error) {
	r.timer.Reset(r.timeout)
	return len(p), nil
}

// refusal returns the error in a reply, marked with whether and when to try again.
func refusal(reply *http.Response) error {
	err := errors.New(strings.TrimSpace(reply.Status + " " + reply.Header.Get("X-Error-Message")))
	switch status := reply.StatusCode; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		wait := reply.Header.Get("Retry-After")
		if reset := limitReset.FindStringSubmatch(reply.Header.Get("RateLimit")); reset != nil {
			wait = reset[1]
		}
		if seconds, invalid := strconv.Atoi(wait); invalid == nil {
			return fmt.Errorf("%w: %w", err, backoff.RetryAfter(seconds))
		}
		return err
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return backoff.Permanent(fmt.Errorf("%w; a private or gated model needs a valid HF_TOKEN", err))
	case status >= 400, status >= 300 && reply.Request.Method == http.MethodGet:
		return backoff.Permanent(err)
	case status < 300 && strings.HasPrefix(reply.Header.Get("Content-Type"), "text/html"): // a proxy's login page must not be kept
		return backoff.Permanent(errors.New("the server sent a web page"))
	}
	return nil
}

// save gives a file its name only when it is whole, so neither a failure nor a second process can leave part of one.
func save(path string, write func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".part*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Chmod(0o644), file.Sync(), file.Close()); err != nil { // a shared cache has other readers
		return err
	}
	return os.Rename(file.Name(), path)
}
