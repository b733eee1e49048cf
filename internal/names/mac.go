package names

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// MAC is a link's address.
type MAC [6]byte

// String has two lower-case digits an octet.
func (m MAC) String() string { return net.HardwareAddr(m[:]).String() }

// ParseMAC reads a MAC address. It takes octets without their leading zero, as dladm prints them and net.ParseMAC
// refuses.
func ParseMAC(text string) (MAC, error) {
	var address MAC
	octets := strings.Split(text, ":")
	valid := len(octets) == len(address)
	for i := 0; valid && i < len(address); i++ {
		n, err := strconv.ParseUint(octets[i], 16, 8)
		address[i], valid = byte(n), err == nil && len(octets[i]) <= 2
	}
	if !valid {
		return MAC{}, fmt.Errorf("%.40q is not a MAC address such as 2:8:20:46:d4:ba", text)
	}
	return address, nil
}
