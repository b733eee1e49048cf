package ledger

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
)

// bbolt trusts its pages: on a damaged one it may fault, or recurse until the
// process dies, and if a meta page is bad it silently serves the transaction
// before. So copies are read with this checking walker, and bbolt only writes to
// a file that has passed it.

// The layout of a bbolt file, version 2, on a little-endian machine.
const (
	pageSize         = 4096
	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16
	metaSize         = pageHeaderSize + 64
	boltMagic        = 0xED0CDAED
	boltVersion      = 2

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	plainElement  = 0
	bucketElement = 1

	// maxTreeDepth is far beyond any tree that fits on a disk.
	maxTreeDepth = 16
)

var (
	native = binary.LittleEndian

	errNoMeta = errors.New("neither meta page is valid")
)

// metaPages are the used parts of pages 0 and 1. Every commit changes one.
type metaPages [2][metaSize]byte

type meta struct {
	version, pageSize           uint32
	root, freelist, pages, txid uint64
}

// newest returns the latest valid meta page, and whether both were valid.
func (pages *metaPages) newest() (newest meta, both bool, err error) {
	valid := 0
	for i := range pages {
		body := pages[i][pageHeaderSize:]
		sum := fnv.New64a()
		sum.Write(body[:56])
		if native.Uint32(body) != boltMagic || native.Uint64(body[56:]) != sum.Sum64() {
			continue
		}
		m := meta{
			version: native.Uint32(body[4:]), pageSize: native.Uint32(body[8:]),
			root: native.Uint64(body[16:]), freelist: native.Uint64(body[32:]),
			pages: native.Uint64(body[40:]), txid: native.Uint64(body[48:]),
		}
		if valid++; valid == 1 || m.txid > newest.txid {
			newest = m
		}
	}
	if valid == 0 {
		return meta{}, false, errNoMeta
	}
	return newest, valid == len(pages), nil
}

// walker reads each page of a file at most once, so it always ends.
type walker struct {
	file    io.ReaderAt
	meta    meta
	claimed []bool
	buffers [maxTreeDepth][]byte
}

// visitor is given bytes that are valid only during the call.
type visitor func(key, value []byte) error

func newWalker(file io.ReaderAt, size int64, m meta) *walker {
	w := &walker{file: file, meta: m, claimed: make([]bool, max(2, min(m.pages, uint64(size/pageSize))))}
	w.claimed[0], w.claimed[1] = true, true
	return w
}

func (w *walker) claim(id uint64) error {
	if id >= uint64(len(w.claimed)) {
		return fmt.Errorf("page %d is past the end of the file", id)
	}
	if w.claimed[id] {
		return fmt.Errorf("page %d is used twice", id)
	}
	w.claimed[id] = true
	return nil
}

// page reads a page with its overflow into the buffer of a tree level.
func (w *walker) page(id uint64, level int) ([]byte, error) {
	if level >= maxTreeDepth {
		return nil, fmt.Errorf("page %d lies too deep", id)
	}
	if err := w.claim(id); err != nil {
		return nil, err
	}
	page := slices.Grow(w.buffers[level][:0], pageSize)[:pageSize]
	if _, err := w.file.ReadAt(page, int64(id)*pageSize); err != nil {
		return nil, fmt.Errorf("page %d: %w", id, err)
	}
	if native.Uint64(page) != id {
		return nil, fmt.Errorf("page %d has a bad header", id)
	}
	overflow := int(native.Uint32(page[12:]))
	for i := range overflow {
		if err := w.claim(id + 1 + uint64(i)); err != nil {
			return nil, err
		}
	}
	page = slices.Grow(page, overflow*pageSize)[:(1+overflow)*pageSize]
	w.buffers[level] = page
	if _, err := w.file.ReadAt(page[pageSize:], int64(id+1)*pageSize); err != nil {
		return nil, fmt.Errorf("page %d: %w", id, err)
	}
	return page, nil
}

// buckets returns the top-level buckets by name, as many as it can even with an
// error.
func (w *walker) buckets() (map[string][]byte, error) {
	buckets := map[string][]byte{}
	t := traversal{walker: w, kind: bucketElement, visit: func(name, bucket []byte) error {
		buckets[string(name)] = bytes.Clone(bucket)
		return nil
	}}
	return buckets, t.descend(w.meta.root, 0, nil)
}

// each visits a bucket's entries in order. It goes on past damage, so that what
// is intact can be saved, and returns the first error.
func (w *walker) each(bucket []byte, visit visitor) error {
	if len(bucket) < bucketHeaderSize {
		return errors.New("the bucket is missing")
	}
	t := traversal{walker: w, kind: plainElement, visit: visit}
	if root := native.Uint64(bucket); root != 0 {
		return t.descend(root, 0, nil)
	}
	inline := bucket[bucketHeaderSize:]
	if len(inline) < pageHeaderSize || native.Uint16(inline[8:]) != leafPage {
		return errors.New("the bucket has a bad header")
	}
	return t.node(inline, 0, nil)
}

// checkFreelist follows a walk of every bucket: each page not seen must be free,
// once, or bbolt would write over live data.
func (w *walker) checkFreelist() error {
	page, err := w.page(w.meta.freelist, 0)
	if err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(page[10:])), page[pageHeaderSize:]
	if count == 0xFFFF { // the real count comes first
		count, ids = native.Uint64(ids), ids[8:]
	}
	if native.Uint16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return errors.New("the list of free pages has a bad header")
	}
	for i := range count {
		if err := w.claim(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	if lost := slices.Index(w.claimed, false); lost >= 0 {
		return fmt.Errorf("page %d is neither used nor free", lost)
	}
	return nil
}

// traversal is the walk of one tree.
type traversal struct {
	walker  *walker
	kind    uint32
	visit   visitor
	lastKey []byte
}

// descend walks the page id, whose parent says that it begins with firstKey.
func (t *traversal) descend(id uint64, level int, firstKey []byte) error {
	page, err := t.walker.page(id, level)
	if err != nil {
		return err
	}
	return t.node(page, level, firstKey)
}

func (t *traversal) node(page []byte, level int, firstKey []byte) error {
	id, kind, count := native.Uint64(page), native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	mayBeEmpty := kind == leafPage && level == 0
	if kind != leafPage && kind != branchPage || count == 0 && !mayBeEmpty || pageHeaderSize+count*elementSize > len(page) {
		return fmt.Errorf("page %d has a bad header", id)
	}
	var failure error
	for i := range count {
		element := page[pageHeaderSize+i*elementSize:]
		key, value, ok := t.split(element, kind)
		if !ok || i == 0 && level > 0 && !bytes.Equal(key, firstKey) {
			failure = cmp.Or(failure, fmt.Errorf("page %d has a bad entry", id))
		}
		switch {
		case !ok:
		case kind == branchPage:
			failure = cmp.Or(failure, t.descend(native.Uint64(element[8:]), level+1, key))
		default:
			if bytes.Compare(key, t.lastKey) <= 0 {
				failure = cmp.Or(failure, fmt.Errorf("page %d is out of order", id))
			}
			t.lastKey = append(t.lastKey[:0], key...)
			failure = cmp.Or(failure, t.visit(key, value))
		}
	}
	return failure
}

// split finds an element's key and value, which lie after it in its page.
func (t *traversal) split(element []byte, pageKind uint16) (key, value []byte, ok bool) {
	field := func(i int) uint64 { return uint64(native.Uint32(element[4*i:])) }
	start, keySize, valueSize := field(0), field(1), uint64(0)
	if pageKind == leafPage {
		if field(0) != uint64(t.kind) {
			return nil, nil, false
		}
		start, keySize, valueSize = field(1), field(2), field(3)
	}
	if keySize == 0 || start+keySize+valueSize > uint64(len(element)) {
		return nil, nil, false
	}
	return element[start:][:keySize], element[start+keySize:][:valueSize], true
}
