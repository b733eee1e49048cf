package zonex

import (
	"context"
	"fmt"
	"slices"

	"github.com/sledctl/sledctl/internal/run"
)

// TunedLinks returns, by link, the properties that are stored for it, such as maxbw, but for its MTU.
func (z *Zones) TunedLinks(ctx context.Context) (map[string][]string, error) {
	out, err := z.runner.Run(ctx, run.Command{Tool: "dladm", Args: []string{"show-linkprop", "-P", "-c", "-o", "link,property,value"}})
	if err != nil {
		return nil, err
	}
	rows, err := parseRows(out.Stdout, 3)
	if err != nil {
		return nil, fmt.Errorf("dladm show-linkprop: %w", err)
	}
	tuned := map[string][]string{}
	for _, row := range rows {
		if link, property, value := row[0], row[1], row[2]; property != "mtu" && !slices.Contains([]string{"", "--", "?"}, value) {
			tuned[link] = append(tuned[link], property)
		}
	}
	return tuned, nil
}
