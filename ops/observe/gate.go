package observe

import (
	"sync"

	"github.com/sledctl/sledctl/ledger"
)

// Gate bounds how many zones of each pool are judged at once, which bounds memory
// and read-backs. A pool that hangs fills only its own share.
type Gate struct{ byPool sync.Map }

// Enter waits for the record's turn, and returns the call that ends it.
func (g *Gate) Enter(record *ledger.Record) (leave func()) {
	share, ok := g.byPool.Load(record.Pool)
	if !ok {
		share, _ = g.byPool.LoadOrStore(record.Pool, make(chan struct{}, fanOut))
	}
	turns := share.(chan struct{})
	turns <- struct{}{}
	return func() { <-turns }
}
