package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
)

// board is where this process's drivers post how far they are, so that a zone
// which waits for another of them needs no command.
type board struct {
	mu    sync.Mutex
	posts map[string]post
	// news is closed, and replaced, when a driver ends or its wait changes.
	news chan struct{}
}

type post struct {
	state facts.Dependency
	of    version
	// ended is zero while a driver has the zone.
	ended time.Time
}

// version changes when a roll-out reaches a member, which then gets a driver again. It is zero for any other record.
type version struct{ revision, epoch uint64 }

func versionOf(record *ledger.Record) version {
	if record.Set == "" {
		return version{}
	}
	return version{record.Revision, record.Epoch}
}

func newBoard() *board { return &board{posts: map[string]post{}, news: make(chan struct{})} }

// working says that steps are being taken, or are about to be.
func (b *board) working(record *ledger.Record) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.posts[record.Name] = atWork(record)
}

func atWork(record *ledger.Record) post {
	state := facts.Dependency{Name: record.Name, Problem: "is starting", Outlook: facts.InProgress}
	if record.Want != ledger.Running {
		state.Problem = "is stopping"
	}
	return post{state: state, of: versionOf(record)}
}

// post says what a driver waits for or, if it has ended, what came of the zone.
func (b *board) post(record *ledger.Record, state facts.Dependency, ended time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := (post{state, versionOf(record), ended}); b.posts[state.Name] != p {
		b.posts[state.Name] = p
		close(b.news)
		b.news = make(chan struct{})
	}
}

func (b *board) drop(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.posts, name)
}

// reset forgets an earlier job.
func (b *board) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.posts)
}

// changed is closed at the next news.
func (b *board) changed() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.news
}

func (b *board) get(name string) (p post, driven bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p, posted := b.posts[name]
	return p, posted && p.ended.IsZero()
}

// about is get, where a member that has moved on since its post is about to be worked on.
func (b *board) about(record *ledger.Record) (p post, driven bool) {
	if p, driven = b.get(record.Name); p.state.Name != "" && p.of != versionOf(record) {
		return atWork(record), true
	}
	return p, driven
}

// inProgress reports whether a driver is getting on with the zone.
func (b *board) inProgress(name string) bool {
	p, driven := b.get(name)
	return driven && p.state.Outlook == facts.InProgress
}

// drives reports whether a driver still has the zone, or the set or one of its members.
func (b *board) drives(state *ledger.State, name string) bool {
	return slices.ContainsFunc(withMembers(state, name), func(record *ledger.Record) bool {
		_, driven := b.about(record)
		return driven
	})
}

// dependency knows of a zone or set that is being driven, and of one that has just come up.
func (b *board) dependency(state *ledger.State, name string) (_ facts.Dependency, known bool) {
	const fresh = time.Second
	records := withMembers(state, name)
	known = len(records) > 0
	for _, record := range records {
		p, driven := b.about(record)
		if driven && p.state.Problem != "" {
			return firstProblem(name, []facts.Dependency{p.state}), true
		}
		known = known && p.state.Problem == "" && record.Want == ledger.Running && time.Since(p.ended) < fresh
	}
	return facts.Dependency{Name: name}, known
}
