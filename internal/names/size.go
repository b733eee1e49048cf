package names

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

const maxSizeText = 40

// ParseSize reads a size such as 4G, 4GiB, 4g, 4GB, 1.5T or 1024. Every unit is a power of 1024, as in zfs and
// zonecfg. The arithmetic is exact, so that a size compares equal to the bytes that zfs reports; a fraction of a byte
// is dropped.
func ParseSize(text string) (uint64, error) {
	number := strings.TrimRightFunc(text, isLetter)
	shift, known := unitShift(strings.ToLower(text[len(number):]))
	number = strings.TrimSuffix(number, " ")
	digits := strings.Replace(number, ".", "", 1)
	if !known || digits == "" || len(text) > maxSizeText || strings.TrimFunc(digits, isDigit) != "" {
		return 0, fmt.Errorf("%.40q is not a size such as 512M, 4G or 1.5T", text)
	}
	_, fraction, _ := strings.Cut(number, ".")
	size, _ := new(big.Int).SetString(digits, 10)
	size.Lsh(size, shift).Quo(size, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil))
	if !size.IsUint64() {
		return 0, fmt.Errorf("size %q is too large: the limit is under 16E", text)
	}
	return size.Uint64(), nil
}

func unitShift(unit string) (uint, bool) {
	if unit == "" || unit == "b" {
		return 0, true
	}
	var shift uint
	for _, letter := range "kmgtpe" {
		shift += 10
		if rest, ok := strings.CutPrefix(unit, string(letter)); ok {
			return shift, rest == "" || rest == "b" || rest == "i" || rest == "ib"
		}
	}
	return 0, false
}

// FormatSize writes a size in the largest of units that loses nothing. units is "KMGTPE" or a start of that.
func FormatSize(size uint64, units string) string {
	unit := ""
	for _, larger := range units {
		if size == 0 || size%1024 != 0 {
			break
		}
		size, unit = size/1024, string(larger)
	}
	return strconv.FormatUint(size, 10) + unit
}
