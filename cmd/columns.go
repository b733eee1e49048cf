package cmd

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
)

// column is what status can show and sort by: a text, or else a number with its form for people.
type column struct {
	text   func(report.ZoneReport) string
	number func(report.ZoneReport) uint64
	format func(uint64) string
}

var columns = map[string]column{
	"name":     {text: func(z report.ZoneReport) string { return z.Name }},
	"want":     {text: func(z report.ZoneReport) string { return string(z.Want) }},
	"state":    {text: func(z report.ZoneReport) string { return string(z.State) }},
	"pool":     {text: func(z report.ZoneReport) string { return z.Pool }},
	"reason":   {text: func(z report.ZoneReport) string { return z.Reason }},
	"need":     {text: func(z report.ZoneReport) string { return string(z.Need) }},
	"brand":    {text: func(z report.ZoneReport) string { return z.Brand }},
	"set":      {text: func(z report.ZoneReport) string { return z.Set }},
	"root":     {text: func(z report.ZoneReport) string { return z.Root }},
	"zonepath": {text: func(z report.ZoneReport) string { return z.Zonepath }},
	"labels":   {text: func(z report.ZoneReport) string { return joinPairs(z.Labels) }},
	"links":    {text: func(z report.ZoneReport) string { return joinPairs(z.Links) }},
	"data":     {text: func(z report.ZoneReport) string { return joinPairs(z.Data) }},
	"datasets": {text: func(z report.ZoneReport) string { return strings.Join(z.Datasets, " ") }},
	"paused":   {text: func(z report.ZoneReport) string { return plan.PauseText(z.Paused) }},
	"address":  {text: func(z report.ZoneReport) string { return strings.Join(z.Addresses, ",") }},
	"image":    {text: func(z report.ZoneReport) string { return z.Image }},
	"drift":    {text: func(z report.ZoneReport) string { return strings.Join(z.Drift, "; ") }},
	"rollout":  {text: func(z report.ZoneReport) string { return z.Rollout }},
	"command":  {text: func(z report.ZoneReport) string { return z.RunningCommand }},
	"notes":    {text: notes},
	"revision": {number: func(z report.ZoneReport) uint64 { return z.Revision }, format: decimal},
	"uptime":   {number: func(z report.ZoneReport) uint64 { return uint64(z.UptimeSeconds) }, format: uptime},
	"disk":     {number: func(z report.ZoneReport) uint64 { return z.UsedBytes }, format: size},
}

var (
	// scriptColumns are a contract with scripts.
	scriptColumns = []string{"name", "want", "state", "pool"}
	// usualColumns are in the order of their use, as a narrow screen drops the last.
	usualColumns = []string{"name", "state", "want", "notes", "brand", "address", "uptime", "disk", "pool", "image"}
)

func (c column) forPeople(zone report.ZoneReport) string {
	if c.text != nil {
		return c.text(zone)
	}
	if n := c.number(zone); n > 0 {
		return c.format(n)
	}
	return ""
}

func (c column) forScripts(zone report.ZoneReport) string {
	c.format = decimal
	return c.forPeople(zone)
}

func sortZones(zones []report.ZoneReport, by []string) {
	for _, name := range slices.Backward(by) {
		c := columns[name]
		slices.SortStableFunc(zones, func(x, y report.ZoneReport) int {
			if c.text != nil {
				return cmp.Compare(c.text(x), c.text(y))
			}
			return cmp.Compare(c.number(x), c.number(y))
		})
	}
}

func tableOf(zones []report.ZoneReport, names []string, cell func(column, report.ZoneReport) string) *table {
	rows := &table{headings: strings.Fields(strings.ToUpper(strings.Join(names, " ")))}
	for _, zone := range zones {
		cells := make([]string, len(names))
		for i, name := range names {
			cells[i] = cell(columns[name], zone)
		}
		rows.add(cells...)
	}
	return rows
}

func scriptTable(zones []report.ZoneReport, chosen []string) *table {
	if len(chosen) == 0 {
		chosen = scriptColumns
	}
	return tableOf(zones, chosen, column.forScripts)
}

// zoneTable has the chosen columns, or else the usual ones that say something.
func zoneTable(zones []report.ZoneReport, chosen []string) *table {
	names := chosen
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Clone(usualColumns), func(name string) bool {
			return !slices.ContainsFunc(zones, func(z report.ZoneReport) bool {
				return columns[name].forPeople(z) != "" && (name != "want" || string(z.Want) != string(z.State))
			})
		})
	}
	rows := tableOf(shortenPools(zones), names, column.forPeople)
	rows.uncut = len(chosen) == 0
	return rows
}

// shortenPools cuts a name that ends in a UUID to a prefix that --pool takes, unless two pools would then look alike.
func shortenPools(zones []report.ZoneReport) []report.ZoneReport {
	endsInUUID := regexp.MustCompile(`^(.*[0-9a-f]{8})(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	short, whole := slices.Clone(zones), map[string]string{}
	for i, zone := range zones {
		prefix := endsInUUID.ReplaceAllString(zone.Pool, "$1")
		if other, taken := whole[prefix]; taken && other != zone.Pool {
			return zones
		}
		short[i].Pool, whole[prefix] = prefix, zone.Pool
	}
	return short
}

// notes are what is out of the ordinary, in a word or two each.
func notes(zone report.ZoneReport) string {
	var words []string
	if len(zone.Drift) > 0 {
		words = append(words, "drift")
	}
	if zone.ImageChanged {
		words = append(words, "image changed")
	}
	if zone.Rollout != "" {
		words = append(words, "roll-out "+zone.Rollout)
	}
	if zone.RunningCommand != "" {
		words = append(words, "$ "+elide(zone.RunningCommand, 24))
	}
	return strings.Join(words, "; ")
}

func decimal(n uint64) string { return strconv.FormatUint(n, 10) }

// uptime returns the two largest units.
func uptime(seconds uint64) string {
	switch minutes := seconds / 60; {
	case minutes >= 24*60:
		return fmt.Sprintf("%dd%dh", minutes/60/24, minutes/60%24)
	case minutes >= 60:
		return fmt.Sprintf("%dh%dm", minutes/60, minutes%60)
	default:
		return (time.Duration(seconds) * time.Second).String()
	}
}

func joinPairs(values map[string]string) string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, key+"="+values[key])
	}
	return strings.Join(list, ",")
}
