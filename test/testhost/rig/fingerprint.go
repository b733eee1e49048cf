package rig

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/zfs"
)

// Fingerprint stands for the whole state of an idle sandbox: every file, and what the checker has been told. Two are
// equal only if the states differ in no more than times, counts of writes, the history, the text of a failure, and
// the values of random ids. Where each id recurs must agree.
type Fingerprint [sha256.Size]byte

// Fingerprinter takes the fingerprints of one sandbox.
type Fingerprinter struct {
	// fixed holds what looks like a random id and is none, such as a digest, or was drawn before the start.
	fixed map[string]bool
	// seen spares most files their decoding, by the hash of path and content.
	seen map[[sha256.Size]byte]part
}

// part is a text whose random ids have been taken out.
type part struct {
	rest [sha256.Size]byte
	ids  []string
}

// Fingerprinter learns which ids are random from two runs of do. It puts the sandbox back after each.
func (r *Rig) Fingerprinter(do func()) *Fingerprinter {
	r.T.Helper()
	ids := func() map[string]bool {
		found := map[string]bool{}
		for _, p := range newFingerprinter(nil).parts(r) {
			for _, id := range p.ids {
				found[id] = true
			}
		}
		return found
	}
	restore, fixed := r.Save(), ids()
	after := func() map[string]bool {
		do()
		defer func() { r.Must(restore()) }()
		return ids()
	}
	first := after()
	for id := range after() {
		fixed[id] = fixed[id] || first[id]
	}
	return newFingerprinter(fixed)
}

func newFingerprinter(fixed map[string]bool) *Fingerprinter {
	return &Fingerprinter{fixed, map[[sha256.Size]byte]part{}}
}

// Of takes the fingerprint of the sandbox as it is now.
func (f *Fingerprinter) Of(r *Rig) Fingerprint {
	r.T.Helper()
	parts, alike := f.parts(r), map[[sha256.Size]byte]int{}
	for _, p := range parts {
		alike[p.rest]++
	}
	// Ids are numbered as they appear. Parts that differ only in their ids come last, in the order of those numbers.
	numbers := map[string]int{}
	order := func(a, b part) int {
		return cmp.Or(alike[a.rest]-alike[b.rest], slices.Compare(a.rest[:], b.rest[:]),
			slices.CompareFunc(a.ids, b.ids, func(a, b string) int { return numbers[a] - numbers[b] }))
	}
	slices.SortStableFunc(parts, order)
	for _, p := range parts {
		for _, id := range p.ids {
			numbers[id] = cmp.Or(numbers[id], len(numbers)+1)
		}
	}
	slices.SortStableFunc(parts, order)
	var all []byte
	for _, p := range parts {
		all = append(all, p.rest[:]...)
		for _, id := range p.ids {
			all = fmt.Append(all, numbers[id], " ")
		}
	}
	return sha256.Sum256(all)
}

// The test's own files: the command log, the spent faults and the lock under which it reads the ledger.
var bookkeeping = regexp.MustCompile(`^/(commands\.log|\.sim/faults\.json(\.lock)?|rig\.lock)$`)

func (f *Fingerprinter) parts(r *Rig) []part {
	r.T.Helper()
	files, err := r.files()
	r.Must(err)
	parts := []part{f.split(fmt.Sprintf("foreign %v protected %v", r.known.foreign, r.known.protected))}
	for _, c := range r.Ledger().Copies {
		parts = append(parts, f.split(fmt.Sprint(c.Path, " is ", c.Health)))
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		file, name := files[path], strings.TrimPrefix(path, r.Dir)
		head := fmt.Sprintf("%q %d %d:%d\n", name, file.mode, file.uid, file.gid)
		key := sha256.Sum256(append([]byte(head), file.content...))
		p, ok := f.seen[key]
		if !ok {
			// The folders of run_dir are made on demand.
			if bookkeeping.MatchString(name) || file.mode.IsDir() && within(path, sim.RunDir(r.Dir)) {
				continue
			}
			if file.mode.IsRegular() {
				file.content, err = r.timeless(name, file.content)
				r.Must(err)
			}
			p = f.split(head + snapshotTime.ReplaceAllString(string(file.content), "<>"))
			f.seen[key] = p
		}
		parts = append(parts, p)
	}
	return parts
}

// randomID matches a UUID, an actor's name, a MAC, and an id or GUID in hex or decimal.
var randomID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|^\d+(-[0-9a-f]{8}){2}$|^0?2(:[0-9a-f]{1,2}){5}$|[0-9a-f]{14,}`)

func (f *Fingerprinter) split(text string) (p part) {
	const shortest, digestLength = len("2:0:0:0:0:0"), 2 * sha256.Size
	var rest []byte
	// The expression is slow, so it sees only the words that could hold an id.
	for start, i := 0, 0; i <= len(text); i++ {
		if i < len(text) && strings.IndexByte("0123456789abcdef-:", text[i]) >= 0 {
			continue
		}
		word := text[start:i]
		if len(word) >= shortest {
			word = randomID.ReplaceAllStringFunc(word, func(found string) string {
				id := strings.TrimLeft(found, "0")
				if guid, err := strconv.ParseUint(id, 10, 64); err == nil {
					id = strconv.FormatUint(guid, 16)
				}
				if f.fixed[id] || len(found) >= digestLength {
					return found
				}
				p.ids = append(p.ids, strings.Clone(id))
				return "<id>"
			})
		}
		rest, start = append(append(rest, word...), text[i:min(i+1, len(text))]...), i+1
	}
	p.rest = sha256.Sum256(rest)
	return p
}

func blank(pattern string) func([]byte) ([]byte, error) {
	varying := regexp.MustCompile(pattern)
	return func(content []byte) ([]byte, error) { return varying.ReplaceAll(content, []byte("$kept<>")), nil }
}

// snapshotTime is the label of a snapshot that was given no name.
var snapshotTime = regexp.MustCompile(`20\d{6}T\d{6}Z`)

const datePattern = `[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d|\d{4}-\d\d-\d\dT[\d:.]+Z`

// timedFiles are all that hold a time or a process's id, beside the ledger. Any other file counts byte for byte.
var timedFiles = []struct {
	name   *regexp.Regexp
	render func([]byte) ([]byte, error)
}{
	{regexp.MustCompile(`^/\.sim/smf/[^/]+/state$`), smf.TimelessState},
	{regexp.MustCompile(`/etc/svc/repository\.db$`), smf.TimelessRepository},
	{regexp.MustCompile(`^/\.sim/zfs/pools/\d+/state$`), zfs.TimelessState},
	{regexp.MustCompile(`^/\.sim/zfs/pools/\d+/snapshots\.`), zfs.TimelessSnapshots},
	{regexp.MustCompile(`\.log$`), blank(datePattern)},
	{regexp.MustCompile(`^/var/run/sledctl/(life|wait)/`), blank(`(?P<kept>"(booted_at|since|reason)":)(\d+|"(\\.|[^"\\])*")`)},
	{regexp.MustCompile(`^/var/run/sledctl/locks/`), blank(`^[1-9]\d*`)},
	{regexp.MustCompile(`^/var/run/sledctl/digests/`), blank(`^.*\n`)},
}

func (r *Rig) timeless(name string, content []byte) ([]byte, error) {
	if filepath.Base(name) == ledger.FileName {
		return r.timelessLedger(r.Path(filepath.Dir(name)))
	}
	for _, kind := range timedFiles {
		if kind.name.MatchString(name) {
			return kind.render(content)
		}
	}
	return content, nil
}

// timelessLedger renders the one copy in a folder.
func (r *Rig) timelessLedger(folder string) ([]byte, error) {
	alone := ledger.New(ledger.Options{Paths: []string{folder}, LockFile: r.Path("rig.lock"), DiskDeadline: Patience})
	history, err := alone.History(context.Background())
	if err != nil {
		return nil, err
	}
	state, err := alone.Read(context.Background())
	if err != nil {
		return nil, err
	}
	state.Generation = 0
	for i := range state.Copies {
		state.Copies[i].Generation = 0
	}
	for _, record := range state.Records {
		if record.Failure != nil {
			record.Failure.Time, record.Failure.Reason, record.Failure.Detail = time.Time{}, "", ""
		}
		if record.Blocker != "" {
			record.Blocker = "blocked"
		}
		if record.Rollout != nil && record.Rollout.Halted != "" {
			record.Rollout.Halted = "halted"
		}
	}
	// All that a command asks of the history: whether a zone was ever there, and which pools were given up.
	gone := map[string]bool{}
	for _, event := range history {
		if event.Zone != "" && state.Records[event.Zone] == nil {
			gone[event.Zone] = true
		} else if strings.HasPrefix(event.Text, "gave up pool") {
			gone[event.Zone+event.Text] = true
		}
	}
	text, err := json.Marshal(state)
	return fmt.Append(text, gone), err
}
