package zonex

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
)

// What a sled's own software asks of the clock.
const (
	maxStratum    = 9
	leastTime     = 1234567890
	maxCorrection = 0.05  // seconds
	maxClockError = 0.175 // seconds
	localPeer     = 0x7f7f0101
)

// ClockSynced asks chrony, in a sled's NTP zone, whether the clock is synchronised. If not, why says what is amiss.
func (z *Zones) ClockSynced(ctx context.Context, zone string) (ok bool, why string) {
	out, err := z.Exec(ctx, zone, "/usr/bin/chronyc -c tracking", run.Query)
	if err != nil {
		return false, err.Error()
	}
	if err := judgeTracking(out.Stdout); err != nil {
		return false, fmt.Sprintf("chrony in %s: %v", zone, err)
	}
	return true, ""
}

func judgeTracking(text string) error {
	fields := strings.Split(strings.TrimSpace(text), ",")
	readable := len(fields) >= 12
	number := func(i int) float64 {
		if !readable {
			return 0
		}
		n, err := strconv.ParseFloat(fields[i], 64)
		readable = err == nil && !math.IsNaN(n)
		return n
	}
	stratum, updated, correction := number(2), number(3), math.Abs(number(4))
	bound := correction + number(10)/2 + number(11)
	peer, err := strconv.ParseUint(fields[0], 16, 32)
	if err != nil || !readable {
		return fmt.Errorf("cannot read %.200q", text)
	}
	address, _ := netip.ParseAddr(fields[1])
	switch {
	case (!address.IsValid() || address.IsUnspecified()) && (peer == 0 || peer == localPeer):
		return errors.New("it has no time source yet")
	case stratum > maxStratum:
		return fmt.Errorf("its stratum is %g, above %d", stratum, maxStratum)
	case updated <= leastTime:
		return errors.New("it has not set the clock yet")
	case correction > maxCorrection:
		return fmt.Errorf("the clock is off by %.3gs, more than %gs", correction, maxCorrection)
	case bound > maxClockError:
		return fmt.Errorf("the clock may be off by %.3gs, more than %gs", bound, maxClockError)
	}
	return nil
}
