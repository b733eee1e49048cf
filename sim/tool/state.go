package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Lock takes an exclusive flock on path, waiting for it. The file and its
// folder are made if needed. The holder may remove the file before unlocking.
func Lock(path string) (unlock func(), err error) { return lock(path, unix.LOCK_EX) }

// TryLock is Lock without the wait: unlock is nil if another holds the lock.
func TryLock(path string) (unlock func(), err error) {
	unlock, err = lock(path, unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, nil
	}
	return unlock, err
}

func lock(path string, how int) (unlock func(), err error) {
	for {
		file, err := openMakingDir(path, os.O_RDWR|os.O_CREATE)
		if err != nil {
			return nil, err
		}
		current, err := lockIfCurrent(file, how)
		if current {
			return func() { _ = file.Close() }, nil
		}
		_ = file.Close()
		if err != nil {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
	}
}

// lockIfCurrent locks file and reports whether its name still leads to it.
func lockIfCurrent(file *os.File, how int) (bool, error) {
	err := unix.Flock(int(file.Fd()), how)
	if errors.Is(err, unix.EINTR) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	held, err := file.Stat()
	if err != nil {
		return false, err
	}
	named, err := os.Stat(file.Name())
	return err == nil && os.SameFile(held, named), nil
}

func openMakingDir(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, flag, 0o644)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flag, 0o644)
}

var tempCount atomic.Int64

// WriteFile replaces path atomically, making its folder if needed. A killed
// writer may leave a file whose name starts with a dot beside it.
func WriteFile(path string, data []byte) error {
	temp := filepath.Join(filepath.Dir(path),
		".tmp"+strconv.Itoa(os.Getpid())+"-"+strconv.FormatInt(tempCount.Add(1), 10))
	file, err := openMakingDir(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(temp, path)
}

// ReadFile is os.ReadFile in four system calls, for listings that read a file a zone.
func ReadFile(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	data := make([]byte, 0, 1024)
	for {
		if len(data) == cap(data) {
			data = append(make([]byte, 0, 4*cap(data)), data...)
		}
		n, err := unix.Read(fd, data[len(data):cap(data)])
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		}
		if n == 0 {
			return data, nil
		}
		data = data[:len(data)+n]
	}
}

// Load reads a JSON state file. It needs no lock, since writes are atomic.
// A missing file is the zero value.
func Load[T any](path string) (T, error) {
	var state T
	data, err := ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	} else if err != nil {
		return state, err
	}
	if err := json.Unmarshal(data, &state); err != nil {
		return state, fmt.Errorf("%s: %w", path, err)
	}
	return state, nil
}

// Save writes a JSON state file atomically.
func Save[T any](path string, state T) error {
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return WriteFile(path, data)
}

// Update loads, changes and saves a JSON state file while holding
// path+".lock". Nothing is saved if change fails.
func Update[T any](path string, change func(*T) error) error {
	unlock, err := Lock(path + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	state, err := Load[T](path)
	if err != nil {
		return err
	}
	if err := change(&state); err != nil {
		return err
	}
	return Save(path, state)
}
