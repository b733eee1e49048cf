package spec

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/internal/names"
)

// Files are recorded in the ledger, with each revision.
const (
	maxFileBytes     = 1 << 20
	maxZoneFileBytes = 4 << 20
	maxShellLine     = 16 << 10
)

var errFileSize = fmt.Errorf("the file is larger than %d MiB, which is the limit; use a package, an image or a mount", maxFileBytes>>20)

func (f *File) isText() bool { return utf8.Valid(f.Content) && !bytes.ContainsRune(f.Content, 0) }

func (f *File) defaultMode() fs.FileMode {
	if f.Secret {
		return 0o600
	}
	return 0o644
}

func (f *File) form() form {
	var source, content, encoded, mode string
	contentKind := freeText
	switch {
	case f.Template:
		content = string(f.Content)
	case f.isText():
		content = Literal(string(f.Content))
	default:
		// A templateText that is empty is not written.
		encoded, contentKind = base64.StdEncoding.EncodeToString(f.Content), templateText
	}
	if f.Mode != f.defaultMode() {
		mode = fmt.Sprintf("%04o", uint32(f.Mode))
	}
	fields := objectForm{
		{"path", required, cleanPath(&f.Path, templateText), "An absolute path in the zone."},
		{"source", optional, text(&source, fixedText), "A file to read when the spec is, relative to the spec file."},
		{"content", optional, blockForm{text(&content, contentKind)}, "The file's text, in place of source."},
		{"base64", optional, text(&encoded, fixedText), "The file's bytes, in place of source."},
		{"mode", optional, text(&mode, fixedText), "Its mode in octal. The default is 0644, or 0600 for a secret."},
		{"owner", optional, text(&f.Owner, fixedText), "A user of the zone, by name or number. The default is root."},
		{"group", optional, text(&f.Group, fixedText), "A group of the zone, by name or number. The default is root's."},
		{"secret", optional, boolean(&f.Secret), "Keep its contents out of logs, history, argv and ordinary output."},
		{"restart", optional, text(&f.Restart, templateText), "The service to restart when the file changes: an FMRI or, without SMF, a systemd unit."},
	}
	return secretForm{&f.Secret, settledForm{fields, func(d *decoder, _ *yaml.Node, at fieldPath) {
		if f.Mode = f.defaultMode(); d.given(at.key("mode")) {
			bits, err := strconv.ParseUint(strings.TrimPrefix(mode, "0o"), 8, 12)
			if f.Mode = fs.FileMode(bits); err != nil {
				d.failOnce(at.key("mode"), `it must be octal, from "0000" to "7777"`)
			}
		}
		given := slices.DeleteFunc([]string{"source", "content", "base64"}, func(key string) bool { return !d.given(at.key(key)) })
		if len(given) != 1 {
			d.failOnce(at.key("source"), `a file has one of source, content and base64; write content: "" for an empty one`)
			return
		}
		var err error
		switch {
		case source != "" && d.room >= 0:
			f.Content, err = readSource(d.hostPath(Text(source)))
			d.room -= len(f.Content)
		case encoded != "":
			f.Content, err = base64.StdEncoding.DecodeString(encoded)
		case hasVariable(content):
			f.Content, f.Template = []byte(content), true
		default:
			f.Content = []byte(Text(content))
		}
		if len(f.Content) > maxFileBytes {
			err = errFileSize
		}
		if err != nil {
			d.failOnce(at.key(given[0]), err.Error())
		}
		if err != nil || len(f.Content) == 0 {
			f.Content = nil
		}
	}}}
}

// readSource reads at most one byte past the limit. It opens only a regular file, since a pipe or device may never end.
func readSource(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %.200q: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}

// blockForm writes text line by line where YAML keeps it whole, so that a diff shows the lines that changed.
type blockForm struct{ form }

func (f blockForm) write() *yaml.Node {
	node := f.form.write()
	if node != nil && strings.Contains(node.Value, "\n") && !strings.ContainsAny(node.Value[:1], " \t\n") &&
		!strings.ContainsFunc(node.Value, func(r rune) bool { return !strconv.IsPrint(r) && r != '\n' && r != '\t' }) {
		node.Style = yaml.LiteralStyle
	}
	return node
}

func (c *checker) provisioning(z Zone) {
	c.uniqueList("packages", z.Packages, checkPackage)
	for i, line := range z.Setup {
		c.check(fieldPath("setup").index(i), checkShellLine(line))
	}
	c.checkIfSet("ready", z.Ready, checkShellLine)
	total := 0
	for i, file := range z.Files {
		c.file(fieldPath("files").index(i), file, z.row().SMF)
		total += len(file.Content)
	}
	if total > maxZoneFileBytes {
		c.failf("files", "together they are larger than %d MiB, which is the limit; use a package, an image or a mount", maxZoneFileBytes>>20)
	}
}

func (c *checker) file(at fieldPath, file File, smf bool) {
	if err := cmp.Or(checkLine(file.Path), checkAbsolute(file.Path)); err != nil {
		c.check(at.key("path"), err)
	} else {
		c.refuse(at.key("path"), file.Path == "/", "it must name a file")
		c.unique(at.key("path"), "file", path.Clean(file.Path))
	}
	account := func(name string) error { return names.CheckName("name", strings.TrimLeft(name, "_"), maxKey, "-_.") }
	c.checkIfSet(at.key("owner"), file.Owner, account)
	c.checkIfSet(at.key("group"), file.Group, account)
	if file.Secret && (string(file.Content) == hiddenSecret || string(file.Content) == changedSecret) {
		c.check(at.key("content"), errMask)
	}
	c.checkIfSet(at.key("restart"), file.Restart, func(service string) error {
		if !smf {
			return names.CheckName("unit", service, maxAttr, "-_.@:")
		}
		_, err := names.ParseFMRI(service)
		return err
	})
}

func checkPackage(name string) error {
	if strings.HasPrefix(name, "-") {
		return fmt.Errorf("%.80q is an option, not a package", name)
	}
	return names.CheckWord("package", name, maxAttr, "-_./:@,+")
}

func checkShellLine(line string) error {
	switch {
	case strings.TrimSpace(line) == "":
		return errors.New("the command is empty")
	case len(line) > maxShellLine:
		return fmt.Errorf("the command is longer than %d KiB, which is the limit; put it in a file", maxShellLine>>10)
	case strings.ContainsRune(line, 0):
		return errors.New("the command has a NUL byte")
	}
	return nil
}
