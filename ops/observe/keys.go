package observe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/zfsx"
)

// keyLife is how long a key's location, and a key that has not been tried, are taken to stay the same.
const keyLife = 10 * time.Second

// Backoff is the pause before another try at something that has been awaited since began.
func Backoff(began time.Time) time.Duration {
	return min(max(500*time.Millisecond, time.Since(began)/10), 30*time.Second)
}

// keyWatch shares one dataset's key among all who wait for it. Secrets stay in here, and go only to ZFS.
type keyWatch struct {
	mu sync.Mutex
	// printed is the last answer of keys.command, which is not run again before next.
	printed     offer
	began, next time.Time
	// refused is what ZFS has turned down, and refusal how.
	refused offer
	refusal error
	used    time.Time
}

// offer is a key to try: a secret, or else the state of the key's file. absent says why there is neither.
type offer struct {
	secret       []byte
	file, absent string
}

func (o *Observer) watchOf(dataset string) *keyWatch {
	watch, _ := o.keyWatches.LoadOrStore(dataset, &keyWatch{})
	return watch.(*keyWatch)
}

func (o *Observer) keysOf(ctx context.Context, f *facts.Zone) (map[string]facts.Key, error) {
	keys := map[string]facts.Key{}
	var errs []error
	for dataset := range f.Keys {
		key, err := o.keyState(ctx, dataset, f.Mode.Actor.LoadsKeys())
		keys[dataset], errs = key, append(errs, err)
	}
	return keys, errors.Join(errs...)
}

func (o *Observer) keyState(ctx context.Context, dataset string, fetch bool) (facts.Key, error) {
	watch := o.watchOf(dataset)
	watch.mu.Lock()
	since := watch.used
	watch.mu.Unlock()
	if time.Since(since) > keyLife {
		since = time.Now().Add(-keyLife)
	}
	key, err := o.keys.Get(ctx, dataset, since)
	state := facts.Key{Key: key}
	if err != nil || key.Loaded {
		return state, err
	}
	watch = o.watchOf(key.Root)
	watch.mu.Lock()
	defer watch.mu.Unlock()
	found := o.findKey(ctx, watch, key, fetch)
	if state.Absent = found.absent; watch.hasRefused(found) {
		state.Refused = watch.refusal.Error()
	}
	return state, nil
}

// WithKey gives use the secret for a key, which is empty if ZFS is to read the key's file. It returns
// zfsx.ErrKeyAbsent if there is no key yet, and ZFS's earlier refusal of a key that has been tried.
func (o *Observer) WithKey(ctx context.Context, key zfsx.Key, use func(secret []byte) error) error {
	watch := o.watchOf(key.Root)
	watch.mu.Lock()
	defer watch.mu.Unlock()
	found := o.findKey(ctx, watch, key, true)
	if found.absent != "" {
		return fmt.Errorf("%w: %s", zfsx.ErrKeyAbsent, found.absent)
	} else if watch.hasRefused(found) {
		return watch.refusal
	}
	err := use(found.secret)
	if errors.Is(err, zfsx.ErrWrongKey) {
		source := "that keys.command prints"
		if file, _ := key.File(); found.file != "" {
			source = "in " + file
		}
		watch.refused, watch.refusal = found, fmt.Errorf("%w for %s: ZFS refuses the one %s%s", zfsx.ErrWrongKey, key.Root, source, keyComplaint(err))
		watch.next = time.Now().Add(Backoff(watch.began))
		return watch.refusal
	} else if err == nil && !run.IsDryRun(ctx) {
		watch.printed, watch.began, watch.next, watch.used = offer{}, time.Time{}, time.Time{}, time.Now()
	}
	return err
}

func keyComplaint(err error) string {
	if failure, ok := errors.AsType[*run.Error](err); ok {
		return strings.TrimPrefix(facts.OneLine(failure.Error()), failure.Command)
	}
	return ""
}

func (w *keyWatch) hasRefused(found offer) bool {
	return w.refusal != nil && found.absent == "" && found.file == w.refused.file && bytes.Equal(found.secret, w.refused.secret)
}

// findKey prefers the key's own file. It runs keys.command only with fetch, and ever more rarely.
func (o *Observer) findKey(ctx context.Context, watch *keyWatch, key zfsx.Key, fetch bool) offer {
	var lacking []string
	if file, ok := key.File(); ok {
		switch info, err := os.Stat(file); {
		case errors.Is(err, os.ErrNotExist):
			lacking = append(lacking, file+" does not exist")
		case err != nil:
			lacking = append(lacking, err.Error())
		case info.Size() == 0 && info.Mode().IsRegular():
			lacking = append(lacking, file+" is empty")
		default:
			return offer{file: fmt.Sprint(info.ModTime().UnixNano(), info.Size())}
		}
	}
	switch {
	case o.settings.KeyCommand == "" && lacking == nil:
		lacking = []string{"its keylocation is " + key.Location, "keys.command is not set"}
	case o.settings.KeyCommand == "":
	case !fetch:
		lacking = append(lacking, "keys.command has not supplied it")
	default:
		if now := time.Now(); now.After(watch.next) {
			if watch.began.IsZero() {
				watch.began = now
			}
			watch.printed = o.runKeyCommand(ctx, key.Root)
			if watch.next = time.Now().Add(keyLife); watch.printed.absent != "" {
				watch.next = time.Now().Add(Backoff(watch.began))
			}
		}
		if watch.printed.absent == "" {
			return watch.printed
		}
		lacking = append(lacking, watch.printed.absent)
	}
	return offer{absent: strings.Join(lacking, ", and ")}
}

// runKeyCommand passes on neither the command's arguments nor its complaint: either may hold the key.
func (o *Observer) runKeyCommand(ctx context.Context, dataset string) offer {
	words, err := shellquote.Split(o.settings.KeyCommand)
	if err != nil || len(words) == 0 {
		return offer{absent: "keys.command is not a command line"}
	}
	variables := strings.NewReplacer("${pool}", facts.PoolOf(dataset), "${dataset}", dataset)
	for i, word := range words {
		words[i] = variables.Replace(word)
	}
	out, err := o.host.Runner.Run(ctx, run.Command{Tool: words[0], Args: words[1:], Shown: []string{"..."}})
	switch failure, failed := errors.AsType[*run.Error](err); {
	case errors.Is(err, run.ErrTimeout):
		return offer{absent: "keys.command did not answer within timeouts.query"}
	case failed:
		return offer{absent: fmt.Sprintf("keys.command failed (%v)", failure.Cause)}
	case strings.Trim(out.Stdout, "\r\n") == "":
		return offer{absent: "keys.command printed nothing"}
	}
	return offer{secret: []byte(out.Stdout)}
}
