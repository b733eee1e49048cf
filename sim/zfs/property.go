package zfs

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// trait is a set of facts about a native property.
type trait uint16

const (
	settable    trait = 1 << iota
	createOnly        // can be given to `zfs create` alone
	inherits          // a child takes its parent's value
	onSnapshot        // snapshots have it too
	snapOnly          // only snapshots have it
	volumeOnly        // only volumes have it
	byteCount         // is a size
	noneIsZero        // is a number, with 0 shown as "none"
	countOrNone       // is a count, with the greatest shown as "none"
	hidden            // is left out of `all`

	ordinary = settable | inherits
	limit    = settable | byteCount | noneIsZero
)

// property is a native property of datasets.
type property struct {
	name   string
	traits trait
	// initial is the default, as -p prints it.
	initial string
	// choices are the allowed values, as error messages list them.
	choices string
	// column is the heading in `zfs list` if it is not the name. In lower case it is an alias.
	column string
}

const (
	onOff     = "on | off"
	cacheUses = "all | none | metadata"
	unlimited = "18446744073709551615"
)

// properties are in the order of `zfs get all`.
var properties = []property{
	{name: "name", traits: onSnapshot | hidden},
	{name: "type", traits: onSnapshot},
	{name: "creation", traits: onSnapshot},
	{name: "used", traits: onSnapshot | byteCount},
	{name: "available", traits: byteCount, column: "AVAIL"},
	{name: "referenced", traits: onSnapshot | byteCount, column: "REFER"},
	{name: "compressratio", traits: onSnapshot, initial: "1.00x", column: "RATIO"},
	{name: "mounted"},
	{name: "origin"},
	{"quota", limit, "0", "", ""},
	{"reservation", limit, "0", "", "RESERV"},
	{"recordsize", ordinary | byteCount, "131072", "", "RECSIZE"},
	{"mountpoint", ordinary, "", "", ""},
	{"sharenfs", ordinary, "off", "", ""},
	{"checksum", ordinary, "on", "on | off | fletcher2 | fletcher4 | sha256 | sha512 | skein | edonr", ""},
	{"compression", ordinary, "off", "on | off | lzjb | gzip | gzip-[1-9] | zle | lz4", "COMPRESS"},
	{"atime", ordinary, "on", onOff, ""},
	{"devices", ordinary | onSnapshot, "on", onOff, ""},
	{"exec", ordinary | onSnapshot, "on", onOff, ""},
	{"setuid", ordinary | onSnapshot, "on", onOff, ""},
	{"readonly", ordinary, "off", onOff, "RDONLY"},
	{"zoned", ordinary, "off", onOff, ""},
	{"snapdir", ordinary, "hidden", "hidden | visible", ""},
	{"aclmode", ordinary, "discard", "discard | groupmask | passthrough | restricted", ""},
	{"aclinherit", ordinary, "restricted", "discard | noallow | restricted | passthrough | passthrough-x", ""},
	{name: "createtxg", traits: onSnapshot},
	{"canmount", settable, "on", "on | off | noauto", ""},
	{"xattr", ordinary | onSnapshot, "on", onOff, ""},
	{"copies", ordinary, "1", "1 | 2 | 3", ""},
	{name: "version", traits: onSnapshot, initial: "5"},
	{"utf8only", createOnly | onSnapshot, "off", onOff, ""},
	{"normalization", createOnly | onSnapshot, "none", "none | formC | formD | formKC | formKD", ""},
	{"casesensitivity", createOnly | onSnapshot, "sensitive", "sensitive | insensitive | mixed", "CASE"},
	{"vscan", ordinary, "off", onOff, ""},
	{"nbmand", ordinary | onSnapshot, "off", onOff, ""},
	{"sharesmb", ordinary, "off", "", ""},
	{"refquota", limit, "0", "", ""},
	{"refreservation", limit, "0", "", "REFRESERV"},
	{name: "guid", traits: onSnapshot},
	{"primarycache", ordinary | onSnapshot, "all", cacheUses, ""},
	{"secondarycache", ordinary | onSnapshot, "all", cacheUses, ""},
	{name: "usedbysnapshots", traits: byteCount, initial: "0", column: "USEDSNAP"},
	{name: "usedbydataset", traits: byteCount, column: "USEDDS"},
	{name: "usedbychildren", traits: byteCount, column: "USEDCHILD"},
	{name: "usedbyrefreservation", traits: byteCount, column: "USEDREFRESERV"},
	{name: "defer_destroy", traits: snapOnly, initial: "off"},
	{name: "userrefs", traits: snapOnly},
	{"logbias", ordinary, "latency", "latency | throughput", ""},
	{"dedup", ordinary, "off", "on | off | verify | sha256[,verify] | sha512[,verify] | skein[,verify] | edonr,verify", ""},
	{"sync", ordinary, "standard", "standard | always | disabled", ""},
	{"dnodesize", ordinary, "legacy", "legacy | auto | 1k | 2k | 4k | 8k | 16k", "DNSIZE"},
	{name: "clones", traits: snapOnly},
	{name: "written", traits: onSnapshot | byteCount, initial: "0"},
	{name: "logicalused", traits: byteCount, column: "LUSED"},
	{name: "logicalreferenced", traits: onSnapshot | byteCount, column: "LREFER"},
	{"filesystem_limit", settable | countOrNone, unlimited, "", "FSLIMIT"},
	{"snapshot_limit", settable | countOrNone, unlimited, "", "SSLIMIT"},
	{"redundant_metadata", ordinary, "all", "all | most", "REDUND_MD"},
	{"encryption", createOnly | onSnapshot, "off", "on | off | aes-128-ccm | aes-192-ccm | aes-256-ccm | aes-128-gcm | aes-192-gcm | aes-256-gcm", ""},
	{"keylocation", settable, "none", "", ""},
	{"keyformat", createOnly, "none", "none | raw | hex | passphrase", ""},
	{name: "encryptionroot", traits: onSnapshot, column: "ENCROOT"},
	{name: "keystatus", traits: onSnapshot},
	{name: "volsize", traits: settable | onSnapshot | byteCount | volumeOnly},
	{"volblocksize", createOnly | byteCount | volumeOnly, "8192", "", "VOLBLOCK"},
}

// filesystemOnly are the properties that no volume has.
const filesystemOnly = "mounted,quota,refquota,recordsize,mountpoint,sharenfs,sharesmb,atime,devices,exec,setuid,zoned,snapdir," +
	"aclmode,aclinherit,canmount,xattr,version,utf8only,normalization,casesensitivity,vscan,nbmand,dnodesize,filesystem_limit"

func (p *property) is(t trait) bool { return p.traits&t != 0 }

// findProperty finds a native property, or describes a user property. It is nil for any other name.
func findProperty(name string) *property {
	if isUserProperty(name) {
		return &property{name: name, traits: ordinary | onSnapshot}
	}
	for i := range properties {
		if properties[i].name == name {
			return &properties[i]
		}
	}
	for i := range properties {
		if name != "" && strings.ToLower(properties[i].column) == name {
			return &properties[i]
		}
	}
	return nil
}

func (p *property) appliesTo(d *dataset) bool {
	if d.of != nil && !p.is(onSnapshot|snapOnly) || d.of == nil && p.is(snapOnly) {
		return false
	}
	if d.head().isVolume() {
		return !inList(filesystemOnly, p.name)
	}
	return !p.is(volumeOnly)
}

func (p *property) allows(value string) bool {
	choices := strings.ReplaceAll(p.choices, "gzip-[1-9]", "gzip-1 | gzip-2 | gzip-3 | gzip-4 | gzip-5 | gzip-6 | gzip-7 | gzip-8 | gzip-9")
	return slices.ContainsFunc(strings.Split(choices, " | "), func(choice string) bool {
		plain, verifies := strings.CutSuffix(choice, "[,verify]")
		return value == plain || verifies && value == plain+",verify"
	})
}

const maxUserValue = 8191

// normalise checks a value and returns it as -p prints it.
func (p *property) normalise(value string) (string, error) {
	const maxNativeValue, maxRecord = 1023, 1 << 20
	switch {
	case isUserProperty(p.name):
		if len(p.name) > maxNameLength {
			return "", fmt.Errorf("property name '%s' is too long", p.name)
		} else if len(value) > maxUserValue {
			return "", errors.New("property value is too long")
		}
	case len(value) > maxNativeValue:
		return "", fmt.Errorf("'%s' is too long", p.name)
	case p.choices != "" && !p.allows(value):
		return "", fmt.Errorf("'%s' must be one of '%s'", p.name, p.choices)
	case p.name == "compression" && value == "gzip-6":
		return "gzip", nil
	case p.name == "encryption" && value == "on":
		return "aes-256-ccm", nil
	case p.name == "mountpoint" && value != "none" && value != "legacy" && !strings.HasPrefix(value, "/"):
		return "", errors.New("'mountpoint' must be an absolute path, 'none', or 'legacy'")
	case p.name == "keylocation" && value != "prompt" && !strings.HasPrefix(value, "file:///"):
		return "", errors.New("invalid keylocation")
	case p.is(noneIsZero|countOrNone) && value == "none":
		return p.initial, nil
	case p.is(byteCount | countOrNone):
		n, err := parseSize(value)
		switch {
		case err != nil:
			return "", err
		case n == 0 && strings.HasSuffix(p.name, "quota"):
			return "", errors.New("use 'none' to disable quota/refquota")
		case inList("recordsize,volblocksize", p.name) && (n < 512 || n > maxRecord || bits.OnesCount64(n) != 1):
			return "", fmt.Errorf("'%s' must be power of 2 from 512B to 1024KB", p.name)
		}
		return strconv.FormatUint(n, 10), nil
	}
	return value, nil
}

const sizeUnits = "BKMGTPEZ"

// parseSize reads a number such as 10, 1.5g or 4KB.
func parseSize(text string) (uint64, error) {
	suffix := strings.TrimLeft(text, "0123456789")
	if strings.HasPrefix(suffix, ".") {
		suffix = strings.TrimLeft(suffix[1:], "0123456789")
	}
	number := strings.TrimSuffix(text, suffix)
	if number == "" || number == "." {
		return 0, fmt.Errorf("bad numeric value '%s'", text)
	}
	shift := 0
	if unit := strings.ToUpper(suffix); unit != "" {
		shift = 10 * strings.IndexByte(sizeUnits, unit[0])
		if shift < 0 || len(unit) > 1 && (unit[1:] != "B" || shift == 0) {
			return 0, fmt.Errorf("invalid numeric suffix '%s'", suffix)
		}
	}
	if strings.Contains(number, ".") {
		if f, err := strconv.ParseFloat(number, 64); err == nil && math.Ldexp(f, shift) < math.MaxUint64 {
			return uint64(math.Ldexp(f, shift)), nil
		}
	} else if n, err := strconv.ParseUint(number, 10, 64); err == nil && n<<shift>>shift == n {
		return n << shift, nil
	}
	return 0, errors.New("numeric value is too large")
}

// niceSize prints a size in at most five characters, as ZFS does.
func niceSize(n uint64) string {
	unit := max(0, bits.Len64(n)-1) / 10
	if unit == 0 {
		return strconv.FormatUint(n, 10)
	}
	letter, shift := sizeUnits[unit:unit+1], 10*unit
	if n>>shift<<shift == n {
		return strconv.FormatUint(n>>shift, 10) + letter
	}
	for digits := 2; ; digits-- {
		if text := strconv.FormatFloat(math.Ldexp(float64(n), -shift), 'f', digits, 64); len(text) <= 4 || digits == 0 {
			return text + letter
		}
	}
}

// number reads a value that the model itself stored in decimal.
func number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}
