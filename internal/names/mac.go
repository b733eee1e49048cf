package names

import (
	"fmt"
	"strconv"
	"strings"
)

// ParseMAC reads a MAC address. It takes octets without their leading zero, as dladm prints them and net.ParseMAC
// refuses.
func ParseMAC(text string) ([6]byte, error) {
	var address [6]byte
	octets := strings.Split(text, ":")
	valid := len(octets) == len(address)
	for i := 0; valid && i < len(address); i++ {
		n, err := strconv.ParseUint(octets[i], 16, 8)
		address[i], valid = byte(n), err == nil && len(octets[i]) <= 2
	}
	if !valid {
		return [6]byte{}, fmt.Errorf("%.40q is not a MAC address such as 2:8:20:46:d4:ba", text)
	}
	return address, nil
}
