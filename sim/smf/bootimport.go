package smf

import (
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

const (
	systemManifests = "lib/svc/manifest"
	siteManifests   = "var/svc/manifest"
	siteProfile     = "var/svc/profile/site.xml"
)

// earlyImport runs before any service, and then lets svc.startd see them all.
func (s *system) earlyImport() {
	for _, job := range s.changedManifests(systemManifests) {
		s.reportImport(job.Hash.Path, s.importAtOnce(&job))
	}
	for _, file := range s.systemProfiles() {
		s.applyOnce(file, true)
	}
	// The early import takes snapshots itself, so its requests are not needed.
	for _, e := range s.Queue {
		if inst := s.Repo.instance(e.Target); inst != nil && e.Kind == eventRefresh {
			inst.takeSnapshot()
		}
	}
	s.Queue = slices.DeleteFunc(s.Queue, func(e event) bool { return e.Kind >= eventNotice })
	s.LastRequest = s.now
	for _, inst := range s.Repo.instances() {
		s.notice(inst)
	}
}

// importEnd is when manifest-import, starting now, should go online.
func (s *system) importEnd() instant {
	return max(s.Timetable.Boot.add(s.Timetable.Import), s.now.add(s.Timetable.Import/20))
}

// lateImport is manifest-import's start method. It spreads the manifests over
// the first three quarters of its time, and applies the profiles near the end.
func (s *system) lateImport() {
	s.Importing = s.changedManifests(systemManifests, siteManifests)
	var steps []importStep
	for i := range s.Importing {
		steps = append(steps, s.Importing[i].steps(i)...)
	}
	length := time.Duration(s.importEnd() - s.now)
	for i, step := range steps {
		slot := length * 3 / 4 / time.Duration(len(steps))
		due := s.now.add(slot*time.Duration(i) + s.Timetable.draw(span{0, slot}))
		s.schedule(due, event{Kind: eventImportStep, Step: step})
	}
	s.schedule(s.now.add(length*9/10), event{Kind: eventLateProfiles})
}

func (s *system) runImportStep(step importStep) {
	// Marking manifest-import and clearing it starts a new import over this one.
	if step.Job < len(s.Importing) && step.Service < len(s.Importing[step.Job].Services) {
		job := &s.Importing[step.Job]
		s.reportImport(job.Hash.Path, s.importStep(job, step))
	}
}

func (s *system) lateProfiles() {
	s.Importing = nil
	for _, file := range append(s.systemProfiles(), siteProfile) {
		s.applyOnce(file, false)
	}
	s.cleanUp()
	// The method's exit reaches svc.startd behind the profiles' refreshes.
	s.schedule(max(s.importEnd(), s.LastRequest), event{Kind: eventStarted, Target: manifestImport})
}

// cleanUp is `svccfg cleanup` for a service that names no manifest at all. Any property in the group, such as
// support=false, spares it.
func (s *system) cleanUp() {
	for _, svc := range slices.Clone(s.Repo.Services) {
		if files := svc.Groups.find(manifestFiles); files != nil && len(files.Props) == 0 {
			s.Repo.removeService(svc.Name)
		}
	}
}

// reportImport logs a failure. manifest-import goes online regardless.
func (s *system) reportImport(file string, err error) {
	if inst := s.Repo.instance(manifestImport); err != nil && inst != nil {
		s.write(inst, "svccfg: "+err.Error()+"\nsvccfg: Import of /"+file+" failed.\n")
	}
}

// changedManifests parses the manifests in the subfolders of dirs that the repository has not seen.
func (s *system) changedManifests(dirs ...string) []importJob {
	var jobs []importJob
	for _, dir := range dirs {
		var first, last []string
		for _, file := range s.xmlFiles(dir) {
			if strings.HasPrefix(file, dir+"/site/") {
				last = append(last, file)
			} else if path.Dir(file) != dir {
				first = append(first, file)
			}
		}
		for _, file := range slices.Concat(first, last) {
			data, hash, ok := s.readBundle(file)
			if !ok || s.Repo.imported(hash) {
				continue
			}
			services, err := parseBundle(data, kindManifest)
			s.reportImport(file, err)
			jobs = append(jobs, importJob{File: "/" + file, Hash: hash, Services: services})
		}
	}
	return jobs
}

func (s *system) systemProfiles() []string {
	const dir = "etc/svc/profile/"
	return append([]string{dir + "generic.xml", dir + "platform.xml", dir + "site.xml"}, s.xmlFiles(dir+"site")...)
}

// applyOnce applies a profile unless one at that real path has been, however it
// has changed since. The late import repeats those of this boot's early import.
func (s *system) applyOnce(file string, early bool) {
	data, hash, ok := s.readBundle(file)
	if old := s.Repo.hash(hash.Path); !ok || old != nil && (early || !old.Repeat) {
		return
	}
	services, err := parseBundle(data, kindProfile)
	if err == nil {
		err = s.applyProfile(services)
	}
	s.reportImport(file, err)
	if err == nil {
		hash.Repeat = early
		s.Repo.setHash(hash)
	}
}

// xmlFiles lists the .xml files below a folder of the root, as far as they can be read.
func (s *system) xmlFiles(dir string) []string {
	root, err := os.OpenRoot(s.Zone.Root)
	if err != nil {
		return nil
	}
	defer root.Close()
	var files []string
	_ = fs.WalkDir(root.FS(), dir, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && path.Ext(file) == ".xml" {
			files = append(files, file)
		}
		return nil
	})
	return files
}

// readBundle reads a file as of the event in hand: one written after the
// event was due, but before a command came to handle it, was not there.
func (s *system) readBundle(file string) ([]byte, fileHash, bool) {
	root, err := os.OpenRoot(s.Zone.Root)
	if err != nil {
		return nil, fileHash{}, false
	}
	defer root.Close()
	file = realPath(root, file)
	info, err := root.Stat(file)
	if err != nil || info.ModTime().After(s.now.time()) && !info.ModTime().After(time.Now()) {
		return nil, fileHash{}, false
	}
	data, err := root.ReadFile(file)
	return data, newHash(file, info, data), err == nil
}

func newHash(file string, info fs.FileInfo, data []byte) fileHash {
	return fileHash{Path: file, Size: info.Size(), Modified: info.ModTime().Unix(), Sum: crc32.ChecksumIEEE(data)}
}

// realPath follows a file's symbolic links as the zone would: an absolute one starts at its root.
func realPath(root *os.Root, file string) string {
	const maxLinks = 20
	for range maxLinks {
		target, err := root.Readlink(file)
		if err != nil {
			break
		}
		if !path.IsAbs(target) {
			target = path.Join("/", path.Dir(file), target)
		}
		file = path.Clean(target)[1:]
	}
	return file
}
