package zonex

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/zonex/brand"
)

const (
	// filesAtOnce keeps the longest paths that a batch can have within a command line in the zone.
	filesAtOnce = 500
	// bytesAtOnce does the same for content, should the zone's printf not be built in.
	bytesAtOnce = 16 << 10
)

// File is a regular file in a zone.
type File struct {
	Path    string
	Content []byte
	// Mode holds chmod's twelve bits as they are: setuid is 04000, not fs.ModeSetuid.
	Mode fs.FileMode
	// Owner and Group are the zone's own names or numbers. Without them the file is as root makes it.
	Owner, Group string
	Secret       bool
}

// FileState is what is at a path in a zone. It is zero for anything but a regular file, such as a symlink.
type FileState struct {
	SHA256       string
	Mode         fs.FileMode // as in File
	Owner, Group string
	UID, GID     string
}

// Matches reports whether writing f would change nothing that f speaks of.
func (s FileState) Matches(f File) bool {
	return s.SHA256 == f.SHA256() && s.Mode == f.Mode &&
		slices.Contains([]string{"", s.Owner, s.UID}, f.Owner) && slices.Contains([]string{"", s.Group, s.GID}, f.Group)
}

// SHA256 returns the content's digest, in hex.
func (f File) SHA256() string { return fmt.Sprintf("%x", sha256.Sum256(f.Content)) }

func (f File) check() error {
	if f.Mode > 0o7777 {
		return fmt.Errorf("%s: mode %#o is not one of chmod's", f.Path, uint32(f.Mode))
	}
	for kind, name := range map[string]string{"owner": f.Owner, "group": f.Group} {
		if err := checkOperand(kind, name); name != "" && err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	return nil
}

func checkPaths(paths []string) error {
	for _, file := range paths {
		if checkOperand("path", file) != nil || !path.IsAbs(file) || file != path.Clean(file) || file == "/" {
			return fmt.Errorf("%.200q is not a plain absolute path of a file", file)
		}
	}
	return nil
}

// draftOf names where a file is put together. The name is fixed, so that the next try clears what a kill left.
func draftOf(file string) string {
	return path.Join(path.Dir(file), fmt.Sprintf(".sledctl-%.8x", sha256.Sum256([]byte(file))))
}

func drafts(paths []string) []string {
	names := make([]string, len(paths))
	for i, file := range paths {
		names[i] = draftOf(file)
	}
	return names
}

// digestTool prints a line with a SHA-256 for each operand, or for its input. A zone without SMF runs Linux.
func digestTool(b brand.Brand) string {
	if b.SMF {
		return "digest -a sha256"
	}
	return "sha256sum"
}

// summary stands for a script in reports.
func summary(verb string, paths []string) string {
	if len(paths) > 3 {
		return fmt.Sprintf("# %s %s and %d more", verb, strings.Join(paths[:2], ", "), len(paths)-2)
	}
	return "# " + verb + " " + strings.Join(paths, ", ")
}

// StatFiles returns the state of those of paths that exist in a running zone.
func (z *Zones) StatFiles(ctx context.Context, zone string, b brand.Brand, paths []string) (map[string]FileState, error) {
	if err := checkPaths(paths); err != nil {
		return nil, err
	}
	states := map[string]FileState{}
	// In the order that ls gives them, so that no name has to be read back.
	for batch := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(paths))), filesAtOnce) {
		script := `set --
for f in ` + quote(batch...) + `; do
	if test -h "$f"; then echo other
	elif test -f "$f"; then echo file; set -- "$@" "$f"
	elif test -e "$f"; then echo other
	else echo absent
	fi
done
test $# = 0 || { ls -ld "$@" && ls -ldn "$@" && ` + digestTool(b) + ` "$@"; }`
		out, err := z.runScript(ctx, zone, script, summary("read", batch), run.Query)
		if err != nil {
			return nil, err
		}
		if err := parseStates(states, batch, out.Stdout); err != nil {
			return nil, fmt.Errorf("reading files in zone %s: %w", zone, err)
		}
	}
	return states, nil
}

func parseStates(states map[string]FileState, paths []string, text string) error {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	var regular []string
	for i, kind := range lines[:min(len(lines), len(paths))] {
		switch kind {
		case "file":
			regular = append(regular, paths[i])
		case "other":
			states[paths[i]] = FileState{}
		case "absent":
		default:
			return fmt.Errorf("cannot read the line %.200q", kind)
		}
	}
	if len(lines) != len(paths)+3*len(regular) {
		return errors.New("the answer has too many or too few lines")
	}
	lines = lines[len(paths):]
	for i, file := range regular {
		named, numbered := strings.Fields(lines[i]), strings.Fields(lines[len(regular)+i])
		sum, ok := parseDigest(lines[2*len(regular)+i])
		if !ok || len(named) < 4 || len(numbered) < 4 || len(named[0]) < len("-rwxrwxrwx") {
			return fmt.Errorf("cannot read what was printed of %s", file)
		}
		states[file] = FileState{SHA256: sum, Mode: parseMode(named[0]), Owner: named[2], Group: named[3], UID: numbered[2], GID: numbered[3]}
	}
	return nil
}

// parseDigest reads digest's "(NAME) = SUM" or "SUM", or sha256sum's "SUM  NAME", which a backslash may precede.
func parseDigest(line string) (string, bool) {
	if strings.HasPrefix(line, "(") {
		line = line[strings.LastIndexByte(line, ' ')+1:]
	}
	sum, _, _ := strings.Cut(strings.TrimPrefix(line, `\`), " ")
	raw, err := hex.DecodeString(sum)
	return sum, err == nil && len(raw) == sha256.Size
}

// parseMode reads ls's first column. illumos shows setgid without execute as l or L.
func parseMode(column string) fs.FileMode {
	var mode fs.FileMode
	for i, letter := range []byte(column[1:10]) {
		if strings.IndexByte("rwxst", letter) >= 0 {
			mode |= 0o400 >> i
		}
		if strings.IndexByte("sStTlL", letter) >= 0 {
			mode |= 0o4000 >> (i / 3)
		}
	}
	return mode
}

// WriteFiles writes files in a running zone, from inside it, so that its symlinks never lead into the host. Each
// appears whole, with its owner and mode, or not at all. Missing folders are made with mode 0755. A symlink at a
// file's own path is replaced; a folder there, or a symlink to one, is an error.
func (z *Zones) WriteFiles(ctx context.Context, zone string, b brand.Brand, files []File) error {
	var secrets []string
	for _, f := range files {
		if err := errors.Join(checkPaths([]string{f.Path}), f.check()); err != nil {
			return err
		}
		if f.Secret {
			secrets = append(secrets, string(f.Content))
		}
	}
	ctx = run.WithSecrets(ctx, secrets)
	for batch := range slices.Chunk(files, filesAtOnce) {
		paths := make([]string, len(batch))
		for i, f := range batch {
			paths[i] = f.Path
		}
		draftWords := quote(drafts(paths)...)
		script := "(\n" + writeScript(b, batch, draftWords) + ") || { rm -f " + draftWords + "; exit 1; }"
		if _, err := z.runScript(ctx, zone, script, summary("write", paths), run.Change); err != nil {
			return err
		}
	}
	return nil
}

// writeScript moves no file into place until all are ready.
func writeScript(b brand.Brand, files []File, draftWords string) string {
	var script strings.Builder
	must := func(command string) { script.WriteString(command + " || exit 1\n") }
	failure := func(text string) string { return `printf '%s\n' ` + quote(text) + " >&2; exit 1" }

	folders := map[string]bool{}
	// One command serves all the files with the same setting. Modes come last, since a new owner clears setuid.
	owners, modes := map[string][]string{}, map[string][]string{}
	for _, f := range files {
		folders[path.Dir(f.Path)] = true
		draft := draftOf(f.Path)
		for tool, name := range map[string]string{"chown ": f.Owner, "chgrp ": f.Group} {
			if name != "" {
				owners[tool+quote(name)] = append(owners[tool+quote(name)], draft)
			}
		}
		chmod := fmt.Sprintf("chmod %04o", uint32(f.Mode))
		modes[chmod] = append(modes[chmod], draft)
	}

	must("umask 022 && mkdir -p " + quote(slices.Sorted(maps.Keys(folders))...))
	must("umask 077 && rm -f " + draftWords)
	all := sha256.New()
	for _, f := range files {
		all.Write(f.Content)
		fmt.Fprintf(&script, "if test -d %s; then %s; fi\n", quote(f.Path), failure(f.Path+" is a folder"))
		must("{ :\n" + printCommands(f.Content) + "} >" + quote(draftOf(f.Path)))
	}
	fmt.Fprintf(&script, "case $(cat %s | %s) in %x*) ;; *) %s ;; esac\n",
		draftWords, digestTool(b), all.Sum(nil), failure("the files were not written whole"))
	for _, settings := range []map[string][]string{owners, modes} {
		for _, command := range slices.Sorted(maps.Keys(settings)) {
			must(command + " " + quote(settings[command]...))
		}
	}
	for _, f := range files {
		must("mv -f " + quote(draftOf(f.Path), f.Path))
	}
	return script.String()
}

// printCommands returns lines that print any bytes. printf is the only decoder that every zone has.
func printCommands(content []byte) string {
	var lines strings.Builder
	for part := range slices.Chunk(content, bytesAtOnce) {
		lines.WriteString("printf '")
		escaped := true // a dash must not come first, nor a digit lengthen an escape
		for _, c := range part {
			escaped = c < ' ' || c > '~' || c == '\'' || c == '\\' || c == '%' || escaped && (c == '-' || c >= '0' && c <= '7')
			if escaped {
				lines.Write([]byte{'\\', '0' + c>>6, '0' + c>>3&7, '0' + c&7})
			} else {
				lines.WriteByte(c)
			}
		}
		lines.WriteString("'\n")
	}
	return lines.String()
}

// RemoveFiles removes files from a running zone. It succeeds on one that is absent, and fails on a folder.
func (z *Zones) RemoveFiles(ctx context.Context, zone string, paths []string) error {
	if err := checkPaths(paths); err != nil {
		return err
	}
	for batch := range slices.Chunk(paths, filesAtOnce) {
		script := "rm -f " + quote(drafts(batch)...) + " && rm -f " + quote(batch...)
		if _, err := z.runScript(ctx, zone, script, summary("remove", batch), run.Change); err != nil {
			return err
		}
	}
	return nil
}
