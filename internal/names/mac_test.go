package names

import "testing"

func TestParseMAC(t *testing.T) {
	want := [6]byte{2, 8, 0x20, 0x46, 0xd4, 0xba}
	for _, text := range []string{"2:8:20:46:d4:ba", "02:08:20:46:D4:BA"} {
		if got, err := ParseMAC(text); err != nil || got != want {
			t.Errorf("%q: got %x, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "2:8:20:46:d4", "2:8:20:46:d4:ba:0", "2::20:46:d4:ba", "002:8:20:46:d4:ba", "+2:8:20:46:d4:ba", "g:8:20:46:d4:ba", "02-08-20-46-d4-ba",
	} {
		if got, err := ParseMAC(text); err == nil {
			t.Errorf("%q was read as %x", text, got)
		}
	}
}
