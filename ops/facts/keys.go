package facts

import "github.com/sledctl/sledctl/zfsx"

// Key says whether a locked dataset's key can be had. It holds no secret.
type Key struct {
	zfsx.Key
	// Absent says why there is no key to try, and Refused why the one there is will not do.
	Absent, Refused string
}

// AskKey is Ask for the key of one dataset, so that no other's is ever fetched.
func (f *Zone) AskKey(dataset string) *Obstacle {
	if _, asked := f.Keys[dataset]; !asked {
		if f.Keys == nil {
			f.Keys = map[string]Key{}
		}
		f.Keys[dataset] = Key{}
		f.Forget(Keys)
	}
	return f.Ask(Keys)
}

// LoadsKeys reports whether the actor may fetch a key and load it.
func (a Actor) LoadsKeys() bool { return a == Operator || a == Replayer }

// EncryptedInUse names the encrypted datasets that the zone's root, volumes and mounts lie in. It rests on AllStorage and Paths.
func (f *Zone) EncryptedInUse() (names []string) {
	places := []Place{RootPlace(f.Record.Intent).Parent()}
	for _, volume := range f.Volumes() {
		places = append(places, VolumePlace(volume))
	}
	for _, source := range f.Paths.Mounts {
		if pool, holder := f.AllStorage.Holder(source.Real); holder != nil {
			places = append(places, Place{Identify(pool), holder.Name})
		}
	}
	for _, at := range places {
		if line := f.AllStorage.Lineage(at); len(line) > 0 && line[len(line)-1].Encrypted {
			names = append(names, line[len(line)-1].Name)
		}
	}
	return names
}
