package fetch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	image    = strings.Repeat("an image\n", 20000)
	imageSum = fmt.Sprintf("%x", sha256.Sum256([]byte(image)))
	server   *httptest.Server
)

// The server is also the proxy, which net/http reads from the environment only once.
func TestMain(m *testing.M) {
	server = httptest.NewServer(http.HandlerFunc(serve))
	defer server.Close()
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "no_proxy"} {
		_ = os.Unsetenv(name)
	}
	_ = os.Setenv("http_proxy", server.URL)
	m.Run()
}

func serve(w http.ResponseWriter, r *http.Request) {
	switch name := r.URL.Path[1:]; name {
	case "moved":
		http.Redirect(w, r, "/image", http.StatusFound)
	case "other":
		_, _ = io.WriteString(w, "another image")
	case "image", "encoded":
		if name == "encoded" { // as some servers label a .gz file
			w.Header().Set("Content-Encoding", "gzip")
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(image)))
		_, _ = io.WriteString(w, image)
	case "cut", "stalled":
		w.Header().Set("Content-Length", strconv.Itoa(len(image)))
		_, _ = io.WriteString(w, image[:len(image)/2])
		if name == "stalled" {
			<-r.Context().Done()
		}
	default:
		status, _ := strconv.Atoi(name)
		w.WriteHeader(status)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantOnly(t *testing.T, path, content string) {
	t.Helper()
	entries, _ := os.ReadDir(filepath.Dir(path))
	if got, err := os.ReadFile(path); err != nil || string(got) != content || len(entries) != 1 {
		t.Errorf("got %.20q, %v, among %v", got, err, entries)
	}
}

func TestGet(t *testing.T) {
	for _, address := range []string{server.URL + "/image", server.URL + "/moved", server.URL + "/encoded", "http://behind-the-proxy.invalid/image"} {
		path := filepath.Join(t.TempDir(), "image")
		check(t, os.WriteFile(filepath.Join(filepath.Dir(path), ".image"+draftMark+"1"), []byte("left by a kill"), 0o600))
		var done, total int64
		check(t, Get(t.Context(), address, strings.ToUpper(imageSum), path, func(d, of int64) {
			done, total = d, of
			if _, err := os.Stat(path); err == nil {
				t.Error("the file is there before it is verified")
			}
		}))
		wantOnly(t, path, image)
		if done != int64(len(image)) || total != done {
			t.Errorf("%s: progress ended at %d of %d", address, done, total)
		}
	}
}

func TestAFailedGetChangesNothing(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.HandlerFunc(serve))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	for address, want := range map[string]error{
		server.URL + "/other": ErrDigest, server.URL + "/404": ErrRefused, server.URL + "/206": ErrRefused,
		server.URL + "/503": ErrUnreachable, server.URL + "/429": ErrUnreachable, server.URL + "/cut": ErrUnreachable,
		untrusted.URL + "/image": ErrRefused,
	} {
		path := filepath.Join(t.TempDir(), "image")
		check(t, os.WriteFile(path, []byte("before"), 0o600))
		err := Get(t.Context(), strings.Replace(address, "//", "//me:s3cret@", 1)+"?token=s3cret", imageSum, path, nil)
		if !errors.Is(err, want) || !strings.Contains(err.Error(), address) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %v", address, err, want)
		}
		wantOnly(t, path, "before")
	}
}

func TestAStalledGetEnds(t *testing.T) {
	folder := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := Get(ctx, server.URL+"/stalled", imageSum, filepath.Join(folder, "image"), func(int64, int64) { cancel() })
	if !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnreachable) {
		t.Errorf("when interrupted: %v", err)
	}

	defer func(limit time.Duration) { stallLimit = limit }(stallLimit)
	stallLimit = 50 * time.Millisecond
	err = Get(t.Context(), server.URL+"/stalled", imageSum, filepath.Join(folder, "image"), nil)
	if left, _ := os.ReadDir(folder); !errors.Is(err, ErrUnreachable) || len(left) > 0 {
		t.Errorf("got %v, and %v", err, left)
	}
}

func TestGetNamesWhatIsWrongWithItsArguments(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "image")
	for _, c := range []struct{ address, sum, want string }{
		{"/images/a.raw", imageSum, "not an http or https URL"},
		{server.URL + "/image", imageSum[1:], "not a SHA-256"},
	} {
		if err := Get(t.Context(), c.address, c.sum, path, nil); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if err := Get(t.Context(), server.URL+"/image", imageSum, path, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without the folder: %v", err)
	}
}
