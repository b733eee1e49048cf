package zfsx

import "context"

// Bookmark is the place in time of a snapshot that may be gone. One that is later than a snapshot stops a Rollback to it.
type Bookmark struct {
	Name string
	TXG  uint64
}

// Bookmarks lists those of datasets and of all below them. A dataset that is missing has none.
func (z *ZFS) Bookmarks(ctx context.Context, datasets []string) (bookmarks []Bookmark, _ error) {
	for _, name := range datasets {
		if err := checkOperand(name); err != nil {
			return nil, err
		}
	}
	t := table{[]string{"type", "createtxg"}, z.endMark}
	text, err := z.getPresent(ctx, t, []string{"-r", "-t", string(bookmark)}, datasets)
	if z.lacksTypeFilter(err) {
		return nil, nil // such a ZFS is older than bookmarks
	} else if err != nil {
		return nil, err
	}
	err = t.each(text, func(name string, rows []row) error {
		d, err := parseDataset(t.properties, name, rows)
		if d.Type == bookmark {
			bookmarks = append(bookmarks, Bookmark{d.Name, d.TXG})
		}
		return err
	})
	return bookmarks, err
}
