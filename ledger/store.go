package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/sledctl/sledctl/internal/fileio"
)

const (
	// asideLimit is how many replaced files of each kind a folder keeps.
	asideLimit = 3
	// boltLockDeadline matters only if some other program has the file open.
	boltLockDeadline = time.Second
	// bucketFill leaves little slack in pages, since most writes replace or append.
	bucketFill = 0.9
)

// patchFile turns a file that holds old into one that holds c, in one transaction.
func patchFile(path string, old, c *content) error {
	return transact(path, 0, func(tx *bolt.Tx) error {
		head := tx.Bucket([]byte(headBucket))
		if head == nil || !bytes.Equal(head.Get([]byte(soleKey)), old.sealedHead) {
			return errors.New("something else changed the file during the write")
		}
		return writeDifference(tx, old, c)
	})
}

// replaceFile builds a file that holds c and renames it to path. The file that was
// there stays under a name that tells its kind.
func replaceFile(path string, c *content, kind Health) error {
	fresh := path + ".new"
	if err := os.Remove(fresh); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer os.Remove(fresh)
	err := transact(fresh, os.O_CREATE|os.O_EXCL, func(tx *bolt.Tx) error {
		return writeDifference(tx, &content{history: &history{}}, c)
	})
	if err != nil {
		return err
	}
	if kind != Missing {
		if err := keepAside(path, kind); err != nil {
			return err
		}
	}
	if err := os.Rename(fresh, path); err != nil {
		return err
	}
	return fileio.SyncFolder(filepath.Dir(path))
}

// keepAside links path to path.KIND-N, so that path itself is never absent.
func keepAside(path string, kind Health) error {
	siblings, err := os.ReadDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	suffix := "." + string(kind) + "-"
	var numbers []int
	next := 1
	for _, sibling := range siblings {
		if digits, ok := strings.CutPrefix(sibling.Name(), FileName+suffix); ok {
			if n, err := strconv.Atoi(digits); err == nil {
				numbers, next = append(numbers, n), max(next, n+1)
			}
		}
	}
	if err := os.Link(path, path+suffix+strconv.Itoa(next)); err != nil {
		return err
	}
	slices.Sort(numbers)
	for _, n := range numbers[:max(0, len(numbers)+1-asideLimit)] {
		_ = os.Remove(path + suffix + strconv.Itoa(n)) // one too many must not stop the healing
	}
	return nil
}

// transact has bbolt open for one synced transaction. Only createFlags can make
// it create the file.
func transact(path string, createFlags int, write func(*bolt.Tx) error) (err error) {
	var handle *os.File
	// The file passed its checks, but a disk can fail or be pulled under the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			handle.Close() // not the database, whose mutexes may be held
			err = fmt.Errorf("the file failed during the write: %v", fault)
		}
	}()
	db, err := bolt.Open(path, fileMode, &bolt.Options{
		Timeout: boltLockDeadline, PageSize: pageSize, NoStatistics: true,
		OpenFile: func(name string, flags int, mode os.FileMode) (_ *os.File, err error) {
			handle, err = os.OpenFile(name, flags&^os.O_CREATE|createFlags, mode)
			return handle, err
		},
	})
	if err != nil {
		return err
	}
	return cmp.Or(db.Update(write), db.Close())
}

// bucketWriter remembers its first error.
type bucketWriter struct {
	bucket *bolt.Bucket
	err    *error
}

func (w bucketWriter) put(key, value []byte) {
	if *w.err == nil {
		*w.err = w.bucket.Put(key, value)
	}
}

func (w bucketWriter) delete(key []byte) {
	if *w.err == nil {
		*w.err = w.bucket.Delete(key)
	}
}

func writeDifference(tx *bolt.Tx, old, c *content) (err error) {
	open := func(name string) bucketWriter {
		w := bucketWriter{err: &err}
		if err == nil {
			if w.bucket, err = tx.CreateBucketIfNotExists([]byte(name)); err == nil {
				w.bucket.FillPercent = bucketFill
			}
		}
		return w
	}
	open(headBucket).put([]byte(soleKey), c.sealedHead)
	if !bytes.Equal(old.lineage, c.lineage) {
		open(lineageBucket).put([]byte(soleKey), c.lineage)
	}
	if !slices.Equal(old.removed, c.removed) {
		open(lineageBucket).put([]byte(removedKey), c.removed.seal())
	}
	writeTable(open(recordsBucket), old.records, c.records)
	writeTable(open(sharedBucket), old.shared, c.shared)
	writeEvents(open(historyBucket), old.history.events, c.history.events)
	return err
}

func writeTable[T Record | Shared](w bucketWriter, old, wanted table[T]) {
	changed := table[T]{}
	for key, e := range wanted {
		if before := old[key]; before != e && (before == nil || before.sum() != e.sum()) {
			changed[key] = e
		}
	}
	for _, key := range slices.Sorted(maps.Keys(changed)) { // bbolt is slow at many puts out of order
		w.put([]byte(key), changed[key].sealed)
	}
	for key := range old {
		if wanted[key] == nil {
			w.delete([]byte(key))
		}
	}
}

func writeEvents(w bucketWriter, old, wanted []storedEvent) {
	for _, e := range wanted {
		for ; len(old) > 0 && old[0].seq < e.seq; old = old[1:] {
			w.delete(eventKey(old[0].seq))
		}
		present := len(old) > 0 && old[0].seq == e.seq
		if !present || !sameEvent(old[0], e) {
			w.put(eventKey(e.seq), e.sealed)
		}
		if present {
			old = old[1:]
		}
	}
	for _, e := range old {
		w.delete(eventKey(e.seq))
	}
}
