// Package meter makes a long read show its progress and obey its context.
package meter

import (
	"context"
	"io"
)

// Reader returns a reader of r that fails once ctx has ended. After each read it tells progress, which may be nil,
// how many bytes it has given so far, and total.
func Reader(ctx context.Context, r io.Reader, total int64, progress func(done, total int64)) io.Reader {
	return &reader{ctx: ctx, from: r, total: total, progress: progress}
}

type reader struct {
	ctx         context.Context
	from        io.Reader
	done, total int64
	progress    func(done, total int64)
}

func (r *reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.from.Read(p)
	if r.done += int64(n); n > 0 && r.progress != nil {
		r.progress(r.done, r.total)
	}
	return n, err
}
