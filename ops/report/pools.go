package report

import "github.com/sledctl/sledctl/ops/facts"

// NewPool is how the making of a pool stands.
type NewPool struct {
	Disk    string  `json:"disk"`
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	Changed bool    `json:"changed"`
	// Like is the pool that it was modelled on.
	Like      string `json:"like,omitempty"`
	Encrypted bool   `json:"encrypted"`

	Need   facts.Need `json:"need,omitempty"`
	Reason string     `json:"reason,omitempty"`
	Advice string     `json:"advice,omitempty"`
	Steps  []Forecast `json:"steps,omitempty"`
}

// AddPools takes in the pools that a command has worked on.
func (r *Result) AddPools(pools []NewPool) {
	for _, pool := range pools {
		r.Pools, r.Changed = append(r.Pools, pool), r.Changed || pool.Changed
	}
}
