package cmd

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/sledctl/sledctl/spec"
)

const secretiveSpec = `
name: db
images: [/db.tar.gz]
files:
  - {path: /etc/key.pem, content: "s3cret\n\tof ${name}\n", secret: true}
  - {path: /etc/key.der, base64: /wABAg==, secret: true}
  - {path: /etc/empty, content: "", secret: true}
services:
  - fmri: site/db
    properties:
      config/plain: "a $$ sign"
      config/token: {value: "s3cret $$1 ${name} \"q\" 'é' \\ <&>\nline two\n", secret: true}
      config/pins: {value: ["0s3cret", "1234", "true"], secret: true}
`

func TestADraftKeepsItsSecretsHoweverItIsSaved(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	zones, err := spec.Load(spec.Source{Paths: []string{"-"}, Stdin: strings.NewReader(secretiveSpec)})
	if err != nil {
		t.Fatal(err)
	}
	d, err := newDraft(zones[0], "")
	if err != nil {
		t.Fatal(err)
	}
	text := string(d.text)
	if strings.Contains(text, "s3cret") {
		t.Errorf("a secret is in the draft:\n%s", text)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for way, saved := range map[string]string{
		"as it is": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": wide, "no last newline": strings.TrimSpace(text),
	} {
		if err := os.WriteFile(d.path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := d.load()
		if diff := cmp.Diff(zones[0], got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s\n%s", way, err, diff, text)
		}
	}
}
