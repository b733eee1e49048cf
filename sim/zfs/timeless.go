package zfs

import (
	"fmt"
	"strings"
)

// TimelessState renders a pool's state file without its times and transaction groups, so that two can be compared.
func TimelessState(content []byte) ([]byte, error) {
	_, datasets, _ := strings.Cut(string(content), "\x00")
	return TimelessSnapshots([]byte(datasets))
}

// TimelessSnapshots is TimelessState for the file of a dataset's snapshots, which keeps their order.
func TimelessSnapshots(content []byte) (text []byte, _ error) {
	for _, d := range decode(string(content)) {
		d.created, d.txg = "", ""
		for tag := range d.holds {
			d.holds[tag] = ""
		}
		text = fmt.Appendf(text, "%#v\n", *d)
	}
	return text, nil
}
