package smf

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// getenv reads the caller's environment, which zlogin does not pass on.
func (c *command) getenv(name string) string {
	if c.Zone != "" {
		return ""
	}
	return os.Getenv(name)
}

func (e *session) readBundleFile(file string, kind bundleKind) ([]declaration, error) {
	data, err := e.readFile(file)
	if err != nil {
		return nil, err
	}
	return parseBundle(data, kind)
}

func (e *session) importFiles(args statement) error {
	return e.eachBundle(args, "V", "Import", func(file string, hash fileHash) error {
		if hash.Path != "" && e.Repo.imported(hash) {
			return nil
		}
		services, err := e.readBundleFile(file, kindManifest)
		if err != nil {
			return err
		}
		return e.importAtOnce(&importJob{File: strings.TrimPrefix(file, e.getenv("PKG_INSTALL_ROOT")), Hash: hash, Services: services})
	})
}

func (e *session) applyFiles(args statement) error {
	return e.eachBundle(args, "", "Apply", func(file string, hash fileHash) error {
		if hash.Path != "" && e.Repo.hash(hash.Path) != nil {
			return nil
		}
		services, err := e.readBundleFile(file, kindProfile)
		if err == nil {
			err = e.applyProfile(services)
		}
		if err == nil && hash.Path != "" {
			e.Repo.setHash(hash)
		}
		return err
	})
}

// eachBundle visits the files that the operands name, and the .xml files in
// the folders among them. In a folder it goes on after a failure.
func (e *session) eachBundle(args statement, letters, verb string, use func(file string, hash fileHash) error) error {
	var words []string
	for _, arg := range args {
		words = append(words, arg.text)
	}
	_, operands, err := tool.Getopt(words, letters)
	if err != nil {
		return tool.NotModelled("svccfg %s with these arguments", strings.ToLower(verb))
	} else if len(operands) == 0 || strings.Trim(args.shape(), "w") != "" {
		return errSyntax
	}
	var errs []error
	for _, operand := range operands {
		if info, err := os.Stat(operand); e.command.Zone != "" || err != nil || !info.IsDir() {
			errs = append(errs, use(operand, e.hashOf(operand)))
			continue
		}
		errs = append(errs, filepath.WalkDir(operand, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && filepath.Ext(file) == ".xml" {
				if err := use(file, e.hashOf(file)); err != nil {
					errs = append(errs, refusef("%v\nsvccfg: %s of %s failed.", err, verb, file))
				}
			}
			return err
		}))
	}
	return errors.Join(errs...)
}

// hashOf is zero without SVCCFG_CHECKHASH. A hash goes by the file's real path
// less PKG_INSTALL_ROOT, so a root named through a link matches nothing at boot.
func (e *session) hashOf(file string) fileHash {
	if e.getenv("SVCCFG_CHECKHASH") == "" {
		return fileHash{}
	}
	absolute, absErr := filepath.Abs(file)
	resolved, linkErr := filepath.EvalSymlinks(absolute)
	info, statErr := os.Stat(file)
	data, readErr := os.ReadFile(file)
	if errors.Join(absErr, linkErr, statErr, readErr) != nil {
		return fileHash{} // reading it for use reports why
	}
	return newHash(strings.TrimPrefix(strings.TrimPrefix(resolved, e.getenv("PKG_INSTALL_ROOT")), "/"), info, data)
}
