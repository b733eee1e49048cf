package smfx

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// Files in a root.
const (
	repositoryPath = "etc/svc/repository.db"
	// offlineProfilePath holds the values while svccfg applies them. No boot reads it.
	offlineProfilePath = "etc/svc/sledctl-profile.xml"
	// editedMark says that the repository may hold values of ours, even if the root has never booted.
	editedMark = "etc/svc/sledctl-edited"
)

const (
	ipManagement  names.FMRI     = "svc:/network/ip-interface-management:default"
	firstBootDone names.Property = "ipmgmtd/first_boot_done"
)

// openRepository makes sure that svccfg, which runs as the host's root, reaches only files of the zone's, and puts the
// profile where it will look. The zone is halted, so nothing can change them meanwhile.
func (p Preparation) openRepository(root *os.Root, profile []byte) error {
	if resolved, err := filepath.EvalSymlinks(p.Root); err != nil || resolved != p.Root || !filepath.IsAbs(p.Root) {
		return errors.Join(errors.New("svccfg needs the root's real path"), err)
	}
	if err := makeFolders(root, path.Dir(repositoryPath)); err != nil {
		return err
	}
	if err := checkPlainFile(root, repositoryPath); err != nil {
		return err
	}
	if err := checkPlainFile(root, repositoryPath+"-journal"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, manifest := range p.manifests() {
		// Unlike svccfg, os.Root refuses a link that is absolute or climbs out.
		if _, err := root.Stat(manifest.file); err != nil {
			return err
		}
		if manifest.includes {
			return fmt.Errorf("the manifest %q includes other files, which svccfg would take from the host", manifest.file)
		}
		if err := manifest.check(); err != nil {
			return err
		}
	}
	if err := replaceFile(root, editedMark, nil); err != nil {
		return err
	}
	return replaceFile(root, offlineProfilePath, profile)
}

func checkPlainFile(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a symlink or a special file, not a plain one", name)
	}
	return err
}

// manifests returns the files that declare the listed instances' services, in the order of their import.
func (p Preparation) manifests() []source {
	return slices.DeleteFunc(slices.Clone(p.Catalog.sources), func(manifest source) bool {
		return !slices.ContainsFunc(p.Instances, func(i Instance) bool { return slices.Contains(manifest.services, i.FMRI.Service()) })
	})
}

// editOffline brings the halted root's repository to what p says. There svccfg takes the running snapshots itself.
func (s *SMF) editOffline(ctx context.Context, p Preparation) error {
	with := func(environment ...string) editor {
		return func(c run.Command) (run.Output, error) {
			c.Env = append([]string{"SVCCFG_REPOSITORY=" + filepath.Join(p.Root, repositoryPath)}, environment...)
			return s.run(ctx, c)
		}
	}
	// With hashes, this import skips what a boot has imported, and the next boot skips what this one has.
	var manifests []string
	for _, manifest := range p.manifests() {
		manifests = append(manifests, manifest.file)
	}
	if err := with("SVCCFG_CHECKHASH=1", "PKG_INSTALL_ROOT="+p.Root).load("import", p.Root, manifests...); err != nil {
		return err
	}

	svccfg := with()
	for _, instance := range p.Instances {
		create := !p.Catalog.Lookup(instance.FMRI).Instance && instance.mustExist()
		if err := svccfg.reshape(ctx, instance.FMRI, create, instance.Remove); err != nil {
			return err
		}
	}
	if p.RediscoverLinks {
		if err := svccfg.reshape(ctx, ipManagement, false, []names.Property{firstBootDone}); err != nil {
			return err
		}
	}
	if len(p.Instances) == 0 {
		return nil
	}
	return svccfg.load("apply", p.Root, offlineProfilePath)
}

// load has svccfg import or apply files of a root.
func (svccfg editor) load(verb, root string, files ...string) error {
	var batch []statement
	for _, file := range files {
		file = filepath.Join(root, file)
		token, err := names.QuoteSvccfg(file)
		if err != nil {
			return fmt.Errorf("the path %q: %w", file, err)
		}
		if !strings.ContainsAny(file, " \t\n\">=()") {
			token = file
		} else if verb == "apply" {
			return fmt.Errorf(`svccfg apply takes no path with a space or any of ">=(): %q`, file)
		}
		batch = append(batch, statement{text: verb + " " + token})
	}
	if len(batch) == 0 {
		return nil
	}
	out, err := svccfg.run("", run.Change, batch)
	if line, _ := stoppedAt(out.Stderr); err != nil && line >= 1 && line <= len(files) {
		return fmt.Errorf("/%s: %w", strings.TrimPrefix(files[line-1], "/"), err)
	}
	return err
}

// reshape does what a profile cannot: it makes an instance, and deletes properties. What is absent has none to delete.
func (svccfg editor) reshape(ctx context.Context, fmri names.FMRI, create bool, remove []names.Property) error {
	if !create && len(remove) == 0 {
		return nil
	}
	// Nothing reads a halted repository cheaply, so the batch is left to find out what is there.
	e := Edit{FMRI: fmri, Create: create, Delete: remove, Own: Properties{}}
	for _, name := range remove {
		e.Own[name] = Value{}
	}
	if !create {
		e.Own[enabledProperty] = Value{}
	}
	err := svccfg.apply(ctx, e)
	if errors.Is(err, ErrNoService) || errors.Is(err, ErrNoInstance) && !create {
		return nil
	}
	return err
}

// RemoveBackups removes the copies of the repository that SMF takes at boots and imports, with their old values. The
// next boot takes a new one.
func RemoveBackups(root *os.Root) error {
	scan, folder := scanner{root: root}, path.Dir(repositoryPath)
	entries, err := scan.list(folder)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "repository-boot") || strings.HasPrefix(name, "repository-manifest_import") {
			if failure := root.Remove(path.Join(folder, name)); !errors.Is(failure, fs.ErrNotExist) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}
