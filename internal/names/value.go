package names

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// ValueType is the type of an SMF property.
type ValueType string

// SMF's value types.
const (
	AString      ValueType = "astring"
	UString      ValueType = "ustring"
	Boolean      ValueType = "boolean"
	Count        ValueType = "count"
	Integer      ValueType = "integer"
	Time         ValueType = "time"
	Opaque       ValueType = "opaque"
	Host         ValueType = "host"
	Hostname     ValueType = "hostname"
	NetAddress   ValueType = "net_address"
	NetAddressV4 ValueType = "net_address_v4"
	NetAddressV6 ValueType = "net_address_v6"
	URI          ValueType = "uri"
	FMRIValue    ValueType = "fmri"
)

// maxSvccfgToken stays under the 1024 bytes of svccfg's lexer.
const maxSvccfgToken = 1000

// ValueTypes lists every type.
func ValueTypes() []ValueType {
	return []ValueType{
		AString, UString, Boolean, Count, Integer, Time, Opaque, Host, Hostname, NetAddress, NetAddressV4, NetAddressV6, URI, FMRIValue,
	}
}

// Normalize returns the text that svcprop reads back once value is stored. It refuses what svccfg would refuse, or
// would silently store as something else. Its errors never quote the value, which may be a secret.
func (t ValueType) Normalize(value string) (string, error) {
	if err := CheckXMLText(value); err != nil {
		return "", err
	}
	normal, ok, want := value, true, ""
	switch t {
	case AString, UString, Host, Hostname:
	case Boolean:
		normal, ok = normalBoolean(value)
		want = "true or false"
	case Count, Integer:
		normal, ok = normalNumber(value, t == Integer)
		want = "a 64-bit whole number with no leading zero, which SMF reads as octal"
		if t == Count {
			want += ", and no minus sign"
		}
	case Time:
		normal, ok = normalTime(value)
		want = "seconds, with up to 9 digits after the point"
	case Opaque:
		_, err := hex.DecodeString(value)
		normal, ok, want = strings.ToLower(value), err == nil, "an even number of hex digits"
	case NetAddress, NetAddressV4, NetAddressV6:
		address, err := ParseAddress(value)
		ok = err == nil && (t == NetAddress || address.Is4() == (t == NetAddressV4))
		want = "an IP address of that family, with an optional /prefix and no port or brackets"
	case URI:
		ok, want = uriPath(value) != "", "a URI with a path"
	case FMRIValue:
		ok, want = isFMRIValue(value), "an FMRI such as svc:/site/web:default or file://localhost/etc/motd"
	default:
		return "", fmt.Errorf("%q is not an SMF type", string(t))
	}
	if !ok {
		return "", fmt.Errorf("the value is not a valid %s: it must be %s", t, want)
	}
	return normal, nil
}

func normalBoolean(value string) (string, bool) {
	switch value {
	case "true", "t", "1":
		return "true", true
	case "false", "f", "0":
		return "false", true
	}
	return "", false
}

// normalNumber takes decimal and 0x numbers. SMF would store 010 as 8, so leading zeros are refused unless both
// readings agree.
func normalNumber(value string, signed bool) (string, bool) {
	digits := strings.TrimLeft(value, "+-")
	isHex := strings.HasPrefix(digits, "0x") || strings.HasPrefix(digits, "0X")
	octal := !isHex && strings.HasPrefix(digits, "0") && len(strings.TrimLeft(digits, "0")) > 1
	if octal || strings.Contains(digits, "_") || !isHex && strings.TrimFunc(digits, isDigit) != "" {
		return "", false
	}
	if signed {
		n, err := strconv.ParseInt(value, 0, 64)
		return strconv.FormatInt(n, 10), err == nil
	}
	n, err := strconv.ParseUint(strings.TrimPrefix(value, "+"), 0, 64)
	return strconv.FormatUint(n, 10), err == nil
}

func normalTime(value string) (string, bool) {
	whole, fraction, hasPoint := strings.Cut(value, ".")
	seconds, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || hasPoint && (fraction == "" || len(fraction) > 9 || strings.TrimFunc(fraction, isDigit) != "") {
		return "", false
	}
	if strings.Trim(fraction, "0") == "" {
		return strconv.FormatInt(seconds, 10), true
	}
	lostSign := seconds == 0 && whole[0] == '-'
	return fmt.Sprintf("%d.%s%s", seconds, fraction, strings.Repeat("0", 9-len(fraction))), !lostSign
}

// uriPath splits as RFC 2396's appendix B does, which is all that libscf checks.
func uriPath(uri string) string {
	if end := strings.IndexAny(uri, "?#"); end >= 0 {
		uri = uri[:end]
	}
	if scheme, rest, ok := strings.Cut(uri, ":"); ok && scheme != "" && !strings.Contains(scheme, "/") {
		uri = rest
	}
	if rest, ok := strings.CutPrefix(uri, "//"); ok {
		if _, path, ok := strings.Cut(rest, "/"); ok {
			return "/" + path
		}
		return ""
	}
	return uri
}

// isFMRIValue is as strict as libscf, since one bad value aborts a whole profile.
func isFMRIValue(value string) bool {
	for _, prefix := range []string{"file://localhost/", "file:///", "file:/"} {
		if path, ok := strings.CutPrefix(value, prefix); ok {
			return path != "" && path[0] != '/'
		}
	}
	entity, tail, hasTail := strings.Cut(value, "/:properties/")
	group, property, hasProperty := strings.Cut(tail, "/")
	fmri, err := ParseFMRI(entity)
	if err != nil || hasTail && checkSMFName("group", group) != nil || hasProperty && checkSMFName("property", property) != nil {
		return false
	}
	// libscf takes a one-letter part of a service's name only in last place.
	parts := strings.Split(fmri.Service(), "/")
	return !slices.ContainsFunc(parts[:len(parts)-1], func(part string) bool { return len(part) == 1 })
}

// ParseAddress reads an IP address with an optional /prefix, as inet_pton and SMF do: no port, brackets or scope.
func ParseAddress(text string) (netip.Addr, error) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Addr(), nil
	}
	address, err := netip.ParseAddr(text)
	if err != nil || address.Zone() != "" {
		return netip.Addr{}, errors.New("not an IP address such as 192.0.2.7/24 or fd00::7/64")
	}
	return address, nil
}

// QuoteSvccfg encodes a value as one token of an svccfg script. Its errors never quote the value.
func QuoteSvccfg(value string) (string, error) {
	if strings.ContainsRune(value, 0) {
		return "", errors.New("the value has a NUL byte, which svccfg cannot carry")
	}
	token := `"` + strings.ReplaceAll(strings.ReplaceAll(value, `\`, `\\`), `"`, `\"`) + `"`
	if len(token) > maxSvccfgToken {
		return "", fmt.Errorf("the value has %d bytes once quoted; svccfg's limit is %d", len(token), maxSvccfgToken)
	}
	return token, nil
}
