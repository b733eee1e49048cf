package smf

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// useFile works on a repository file, as svccfg does under SVCCFG_REPOSITORY.
// A missing file starts with the stock services. SMF undoes nothing if use fails.
func useFile(file string, use func(*system) error) error {
	dir, name := filepath.Dir(file), filepath.Base(file)
	if top, ok := strings.CutSuffix(filepath.Clean(file), "/"+repositoryFile); ok {
		dir, name = top+"/", repositoryFile
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return errUnavailable
	}
	defer root.Close()
	repo, err := loadRepository(dir, name)
	if err != nil {
		return err
	}
	s := &system{Repo: repo, offline: true}
	failure := use(s)
	if err := s.storeRepository(root, name); err != nil {
		return err
	}
	return failure
}

// Install gives a new root the repository that a brand's installer would, unless it has one.
func Install(root string) error {
	return useFile(filepath.Join(root, repositoryFile), func(*system) error { return nil })
}

// Instance describes a service instance.
type Instance struct {
	FMRI string
	// State is empty in a halted zone, and until svc.startd has seen the instance.
	State   string
	Enabled bool
	// Current is the composed view and Running the snapshot, each as in Start.Values.
	Current, Running map[string]Value
}

// Instances lists what a zone's repository holds, booted or not. A halted zone needs only its Root.
func Instances(zone Zone) ([]Instance, error) {
	s, err := &system{}, errUnavailable
	if zone.StateDir != "" {
		s, err = view(zone)
	}
	if errors.Is(err, errUnavailable) {
		s = new(system)
		s.Repo, err = loadRepository(zone.Root, repositoryFile)
	}
	if err != nil {
		return nil, err
	}
	var all []Instance
	for _, inst := range s.Repo.instances() {
		all = append(all, Instance{
			FMRI: inst.name().String(), State: string(inst.Status.State), Enabled: inst.enabled(),
			Current: inst.composed().values(), Running: inst.Running.values(),
		})
	}
	return all, nil
}

// Property reads an instance's current "group/property" in a zone, booted or
// not. The value is zero if there is none.
func Property(zone Zone, fmri, property string) (Value, error) {
	all, err := Instances(zone)
	for _, inst := range all {
		if inst.FMRI == fmri {
			return inst.Current[property], nil
		}
	}
	return Value{}, err
}

// SetProperty sets an instance's "group/property" in a zone, booted or not, and
// in its running snapshot. The zero value deletes it.
func SetProperty(zone Zone, fmri, reference string, value Value) error {
	n, _ := parseName(fmri)
	groupName, propName, _ := strings.Cut(reference, "/")
	set := func(s *system) error {
		inst := s.Repo.instance(n)
		if inst == nil {
			return fmt.Errorf("%s has no %s", zone.Root, fmri)
		}
		for _, gs := range []*groups{&inst.Groups, &inst.Running} {
			if g := gs.ensure(&group{Name: groupName, Type: "application"}); value.Type == "" {
				g.remove(propName)
			} else {
				g.set(property{propName, valueType(value.Type), value.Values})
			}
		}
		return nil
	}
	if zone.StateDir != "" {
		err := locked(zone, func(s *system) error { return errors.Join(set(s), s.save()) })
		if !errors.Is(err, errUnavailable) {
			return err
		}
	}
	return useFile(filepath.Join(zone.Root, repositoryFile), set)
}
