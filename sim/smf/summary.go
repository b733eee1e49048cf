package smf

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// summaryEnd is the empty line between the summary and the rest of the state file.
const summaryEnd = "\n\n"

// summary is the text at the head of a state file: all that a listing needs,
// so that `svcs -Z` decodes no repository.
type summary struct {
	door, due instant
	names     []name
	// details holds each instance's row, parsed only if it is listed.
	details []string
}

// row is one instance as svcs lists it.
type row struct {
	name        name
	state, next state
	enabled     bool
	since       instant
	description string
}

func (s *system) summary() summary {
	sum := summary{door: s.Timetable.Door, due: s.nextDue()}
	for _, inst := range s.Repo.instances() {
		sum.names = append(sum.names, inst.name())
		sum.details = append(sum.details, fmt.Sprintf("%s\t%s\t%t\t%d\t%s", inst.Status.State, inst.Status.Next,
			inst.enabled(), inst.Status.Since.add(s.ClockOffset), inst.service.Description))
	}
	return sum
}

func (s summary) row(i int) row {
	fields := strings.SplitN(s.details[i], "\t", 5)
	return row{s.names[i], state(fields[0]), state(fields[1]), fields[2] == "true", parseInstant(fields[3]), fields[4]}
}

func (s summary) encode() []byte {
	data := fmt.Appendf(nil, "%d %d", s.door, s.due)
	for i, n := range s.names {
		data = fmt.Appendf(data, "\n%s %s %s", n.Service, n.Instance, s.details[i])
	}
	return append(data, summaryEnd...)
}

func parseInstant(digits string) instant {
	n, _ := strconv.ParseInt(digits, 10, 64) // Written by encode.
	return instant(n)
}

func decodeSummary(text string) summary {
	head, rows, _ := strings.Cut(text, "\n")
	door, due, _ := strings.Cut(head, " ")
	count := strings.Count(text, "\n")
	s := summary{parseInstant(door), parseInstant(due), make([]name, count), make([]string, count)}
	for i := range count {
		s.names[i].Service, rows, _ = strings.Cut(rows, " ")
		s.names[i].Instance, rows, _ = strings.Cut(rows, " ")
		s.details[i], rows, _ = strings.Cut(rows, "\n")
	}
	return s
}

// readSummary returns the zone's present summary.
func readSummary(zone Zone) (summary, error) {
	head, err := readHead(statePath(zone))
	if errors.Is(err, fs.ErrNotExist) {
		return summary{}, errUnavailable
	} else if err != nil {
		return summary{}, fmt.Errorf("%s: %w", statePath(zone), err)
	}
	sum := decodeSummary(head)
	if now := present(); sum.door <= now && now < sum.due {
		return sum, nil
	}
	s, err := view(zone)
	if err != nil {
		return summary{}, err
	}
	return s.summary(), nil
}

// readHead reads a file up to summaryEnd, usually in three system calls.
func readHead(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(fd) }()
	for data := make([]byte, 3072); ; data = make([]byte, 4*len(data)) {
		n, err := unix.Pread(fd, data, 0)
		if err != nil {
			return "", err
		}
		if head, _, found := bytes.Cut(data[:n], []byte(summaryEnd)); found {
			return string(head), nil
		}
		if n < len(data) {
			return "", errors.New("the file is cut short")
		}
	}
}
