package names

import "testing"

func TestFormatSize(t *testing.T) {
	for size, want := range map[uint64]string{0: "0", 1000: "1000", 1536: "1536", 3 << 19: "1536K", 4 << 30: "4G", 1 << 50: "1024T"} {
		if got := FormatSize(size, "KMGT"); got != want {
			t.Errorf("%d gave %s, want %s", size, got, want)
		}
	}
}
