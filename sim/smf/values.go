package smf

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type valueType string

const (
	typeBoolean   valueType = "boolean"
	typeCount     valueType = "count"
	typeInteger   valueType = "integer"
	typeTime      valueType = "time"
	typeAstring   valueType = "astring"
	typeUstring   valueType = "ustring"
	typeHost      valueType = "host"
	typeHostname  valueType = "hostname"
	typeOpaque    valueType = "opaque"
	typeURI       valueType = "uri"
	typeFMRI      valueType = "fmri"
	typeAddress   valueType = "net_address"
	typeAddressV4 valueType = "net_address_v4"
	typeAddressV6 valueType = "net_address_v6"
)

const (
	valueTypes = "count|integer|opaque|host|hostname|net_address|net_address_v4|net_address_v6|" +
		"time|astring|ustring|boolean|fmri|uri"
	maxValueLength = 4095
)

func oneOf(choices, word string) bool { return slices.Contains(strings.Split(choices, "|"), word) }

// normalise returns a value as the repository would give it back, and whether it is accepted.
func (t valueType) normalise(value string) (string, bool) {
	switch t {
	case typeBoolean:
		return strconv.FormatBool(oneOf("true|t|1", value)), oneOf("true|t|1|false|f|0", value)
	case typeCount, typeInteger:
		return t.normaliseNumber(value)
	case typeTime:
		return normaliseTime(value)
	case typeAstring:
		return value[:min(len(value), maxValueLength)], true
	case typeOpaque:
		data, err := hex.DecodeString(value)
		return hex.EncodeToString(data), err == nil && len(data) <= maxValueLength
	case typeAddress, typeAddressV4, typeAddressV6:
		return value, t.validAddress(value)
	case typeURI:
		return value, typeUstring.accepts(value) && uriPath(value) != ""
	case typeFMRI:
		return value, typeURI.accepts(value) && validFMRI(value)
	case typeUstring, typeHost, typeHostname:
		return value, utf8.ValidString(value) && len(value) < maxValueLength
	}
	return "", false
}

func (t valueType) accepts(value string) bool {
	_, ok := t.normalise(value)
	return ok
}

// normaliseNumber follows strtoull and strtoll with base 0.
func (t valueType) normaliseNumber(value string) (string, bool) {
	digits, negative := strings.CutPrefix(strings.TrimLeft(value, " \t\n\v\f\r"), "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	base := 10
	if rest, ok := strings.CutPrefix(strings.ToLower(digits), "0x"); ok {
		base, digits = 16, rest
	} else if strings.HasPrefix(digits, "0") {
		base = 8
	}
	magnitude, err := strconv.ParseUint(digits, base, 64)
	n := magnitude
	if negative {
		n = -n
	}
	if t == typeCount {
		return strconv.FormatUint(n, 10), err == nil
	}
	return strconv.FormatInt(int64(n), 10), err == nil && (magnitude < 1<<63 || negative && magnitude == 1<<63)
}

func normaliseTime(value string) (string, bool) {
	whole, fraction, hasFraction := strings.Cut(value, ".")
	seconds, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || len(fraction) > 9 || hasFraction && fraction == "" {
		return "", false
	}
	nanos, err := strconv.ParseUint(fraction+strings.Repeat("0", 9-len(fraction)), 10, 64)
	if nanos == 0 {
		return strconv.FormatInt(seconds, 10), err == nil
	}
	return fmt.Sprintf("%d.%09d", seconds, nanos), true
}

func (t valueType) validAddress(value string) bool {
	host, prefix, hasPrefix := strings.Cut(value, "/")
	address, err := netip.ParseAddr(host)
	if err != nil || address.Zone() != "" || t == typeAddressV4 && !address.Is4() || t == typeAddressV6 && address.Is4() {
		return false
	}
	bits, err := strconv.ParseUint(prefix, 10, 8)
	return !hasPrefix || err == nil && int(bits) <= address.BitLen()
}

// uriPath splits a URI with the expression of RFC 3986, appendix B.
func uriPath(uri string) string {
	return regexp.MustCompile(`^(?:[^:/?#]+:)?(?://[^/?#]*)?([^?#]*)`).FindStringSubmatch(uri)[1]
}

func validFMRI(fmri string) bool {
	if file, ok := filePath(fmri); ok {
		return file != "" && file[0] != '/'
	}
	entity, tail, hasTail := strings.Cut(fmri, propertiesMarker)
	groupName, propName, hasProperty := strings.Cut(tail, "/")
	if hasTail && (!validName(groupName) || hasProperty && !validName(propName)) {
		return false
	}
	n, ok := parseName(entity)
	parts := strings.Split(n.Service, "/")
	return ok && !slices.ContainsFunc(parts[:len(parts)-1], func(part string) bool { return len(part) == 1 })
}

// filePath returns the path, without its leading slash, that a file: FMRI names.
func filePath(fmri string) (string, bool) {
	for _, prefix := range []string{"file://localhost/", "file:///", "file:/"} {
		if rest, ok := strings.CutPrefix(fmri, prefix); ok {
			return rest, true
		}
	}
	return "", false
}
