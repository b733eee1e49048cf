// Package fetch gets an image from a URL, verified, and writes a disk image onto a volume. It keeps no cache and
// never retries.
package fetch

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/fileio"
	"github.com/sledctl/sledctl/internal/meter"
)

// The failures that callers tell apart, with errors.Is. Any other is local, such as a full disk, or is ctx's.
var (
	// ErrUnreachable may pass: the network, the proxy or the server is down, or the transfer stalled or broke off.
	ErrUnreachable = errors.New("unreachable")
	// ErrRefused will not pass by waiting: an answer such as 404, or a certificate that is not trusted.
	ErrRefused = errors.New("refused")
	ErrDigest  = errors.New("wrong digest")
)

const draftMark = ".partial-"

// stallLimit is how long a transfer may go without a byte. There is no limit on the whole.
var stallLimit = time.Minute

// Without compression, since the digest is of the file as it is served.
var client = &http.Client{Transport: &http.Transport{
	Proxy: http.ProxyFromEnvironment, DisableCompression: true, DisableKeepAlives: true,
}}

// Get downloads an http or https URL to path, whose folder must exist. The file appears there only whole, with the
// SHA-256 sum, and synced. What an earlier Get of the same path left is removed, which fails that one if it is still
// going. progress may be nil; its total is -1 if the server does not say.
func Get(ctx context.Context, address, sum, path string, progress func(done, total int64)) error {
	source, err := url.Parse(address)
	if err != nil || source.Scheme != "http" && source.Scheme != "https" || source.Host == "" {
		return errors.New("the image's address is not an http or https URL")
	}
	if raw, err := hex.DecodeString(sum); err != nil || len(raw) != sha256.Size {
		return fmt.Errorf("%.80q is not a SHA-256 in hex", sum)
	}
	err = replace(path, func(file io.Writer) error {
		hash := sha256.New()
		if err := download(ctx, address, io.MultiWriter(file, hash), progress); err != nil {
			return err
		}
		if got := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(got, sum) {
			return fmt.Errorf("%w: its sha256 is %s, not %s", ErrDigest, got, sum)
		}
		return nil
	})
	if err != nil {
		source.User, source.RawQuery = nil, "" // either may be a credential
		return fmt.Errorf("fetching %s: %w", source, err)
	}
	return nil
}

// replace puts what fill writes at path, unless fill fails.
func replace(path string, fill func(io.Writer) error) error {
	folder := filepath.Dir(path)
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	prefix := "." + filepath.Base(path) + draftMark
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // the next Get tries again
		}
	}

	draft, err := os.CreateTemp(folder, prefix)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if err := fill(draft); err != nil {
		return err
	}
	if err := errors.Join(draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return fileio.SyncFolder(folder)
}

func download(ctx context.Context, address string, to io.Writer, progress func(done, total int64)) error {
	watched, cancel := context.WithCancel(ctx)
	defer cancel()
	stall := time.AfterFunc(stallLimit, cancel)
	defer stall.Stop()
	explain := func(err error) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if watched.Err() != nil {
			return fmt.Errorf("%w: nothing arrived for %s", ErrUnreachable, stallLimit)
		}
		return classify(err)
	}

	request, err := http.NewRequestWithContext(watched, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return explain(err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: %s", ErrUnreachable, response.Status)
	case status != http.StatusOK:
		return fmt.Errorf("%w: %s", ErrRefused, response.Status)
	}
	body := meter.Reader(watched, response.Body, response.ContentLength, func(done, total int64) {
		stall.Reset(stallLimit)
		if progress != nil {
			progress(done, total)
		}
	})
	if _, err := io.Copy(to, body); err != nil {
		return explain(err)
	}
	return nil
}

// classify counts a certificate that is out of date as passing, since the clock may not be set yet.
func classify(err error) error {
	if _, local := errors.AsType[*fs.PathError](err); local {
		return err
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL
	}
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	if _, misnamed := errors.AsType[x509.HostnameError](err); untrusted || misnamed {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}
