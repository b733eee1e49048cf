package report

import "testing"

func TestARefusalPromisesThatNothingChanged(t *testing.T) {
	refused, started := ZoneReport{Outcome: Refused}, ZoneReport{Outcome: Done, Changed: true}
	for _, c := range []struct {
		zones []ZoneReport
		want  Outcome
	}{
		{[]ZoneReport{started, {Outcome: StillWaiting}}, StillWaiting},
		{[]ZoneReport{refused, {Outcome: StillWaiting}}, Refused},
		{[]ZoneReport{refused, started}, Failed},
		{[]ZoneReport{{Outcome: Refused, Changed: true, Overtaken: true}}, Refused},
	} {
		var result Result
		for _, zone := range c.zones {
			result.Add(zone)
		}
		if got := result.Outcome(); got != c.want {
			t.Errorf("%+v: %s, want %s", c.zones, got, c.want)
		}
	}
}
