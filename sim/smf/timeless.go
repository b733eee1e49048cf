package smf

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"strings"
)

// TimelessState renders a booted zone's state file without its times, so that two can be compared.
func TimelessState(content []byte) ([]byte, error) {
	s, err := decodeSystem(content)
	if err != nil {
		return nil, err
	}
	// The sum covers the times of the imported files.
	s.Timetable.Boot, s.Timetable.Door, s.LastRequest, s.StoredSum = 0, 0, 0, 0
	for i := range s.Queue {
		s.Queue[i].Due = 0
	}
	for i := range s.Importing {
		s.Importing[i].Hash.Modified = 0
	}
	s.Repo.dropTimes()
	return json.Marshal(s)
}

// TimelessRepository is TimelessState for the repository in a zone's root.
func TimelessRepository(content []byte) ([]byte, error) {
	var repo repository
	if err := gob.NewDecoder(bytes.NewReader(content)).Decode(&repo); err != nil {
		return nil, err
	}
	repo.dropTimes()
	return json.Marshal(repo)
}

func (r *repository) dropTimes() {
	for i, hash := range r.Hashes {
		r.Hashes[i].Modified = 0
		// A profile may name a link of a random name. It is applied once, whatever its sum.
		if strings.Contains(hash.Path, "svc/profile/") {
			r.Hashes[i].Sum = 0
		}
	}
	for _, s := range r.Services {
		for _, inst := range s.Instances {
			inst.Status.Since = 0
		}
	}
}
