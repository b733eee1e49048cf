package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/spec"
)

// draft is a recorded spec in a file for an editor. No secret is written there, as editors leave copies behind.
type draft struct {
	old  spec.Zone
	path string
	// text is the recorded spec, and secrets are the values of the variables in it.
	text    []byte
	secrets map[string]secret
	// temporary is set unless the operator named the file.
	temporary bool
}

// secret is a value, and the key that it needs if that is another than its variable's, as for a file that is not text.
type secret struct{ key, value string }

// newDraft writes a new file unless path names one.
func newDraft(old spec.Zone, path string) (*draft, error) {
	masked, maskErr := spec.Marshal([]spec.Zone{old}, spec.SecretsAsVars)
	shown, showErr := spec.Marshal([]spec.Zone{old}, spec.ShowSecrets)
	var maskedTree, shownTree yaml.Node
	if err := errors.Join(maskErr, showErr, yaml.Unmarshal(masked, &maskedTree), yaml.Unmarshal(shown, &shownTree)); err != nil {
		return nil, err
	}
	d := &draft{old: old, path: path, text: masked, secrets: map[string]secret{}, temporary: path == ""}
	d.findSecrets(&maskedTree, &shownTree)
	if !d.temporary {
		if _, err := os.Stat(path); err != nil {
			return nil, ops.Usagef("--from: %w", err)
		}
		return d, nil
	}
	file, err := os.CreateTemp("", "sledctl-edit-*.yaml")
	if err != nil {
		return nil, err
	}
	d.path = file.Name()
	_, err = file.Write(masked)
	return d, errors.Join(err, file.Close())
}

func (d *draft) findSecrets(masked, shown *yaml.Node) {
	key := ""
	for i := range min(len(masked.Content), len(shown.Content)) {
		switch variable, value := masked.Content[i].Value, shown.Content[i].Value; {
		case variable == value:
			d.findSecrets(masked.Content[i], shown.Content[i])
		case masked.Kind == yaml.MappingNode && i%2 == 0:
			key = value
		default:
			d.secrets[variable], key = secret{key, value}, ""
		}
	}
}

// withSecrets writes them into the text, as a variable's value cannot hold variables as a secret can. Lines keep their numbers.
func (d *draft) withSecrets(text string) string {
	// wholeVariable is a variable that is a value by itself, quoted or not, with its key and what ends it.
	wholeVariable := regexp.MustCompile(`(?m)(\w*)([:,\[-] *)["']?(\$\{var\.\w+\})["']?( *(?:[\]}#,]|$))`)
	restore := func(found string) string {
		parts := wholeVariable.FindStringSubmatch(found)
		secret, known := d.secrets[parts[3]]
		if !known {
			return found
		}
		return cmp.Or(secret.key, parts[1]) + parts[2] + strconv.QuoteToASCII(secret.value) + parts[4]
	}
	// In a list on one line, a match takes the comma that the next one needs.
	return wholeVariable.ReplaceAllStringFunc(wholeVariable.ReplaceAllStringFunc(text, restore), restore)
}

func (d *draft) load() (spec.Zone, error) {
	text, err := readText(d.path, spec.MaxInputBytes)
	if err != nil {
		return spec.Zone{}, err
	}
	zones, err := spec.Load(spec.Source{Paths: []string{"-"}, Stdin: strings.NewReader(d.withSecrets(text))})
	switch {
	case err != nil:
		return spec.Zone{}, errors.New(strings.ReplaceAll(err.Error(), "<stdin>", d.path))
	case len(zones) != 1 || zones[0].Name != d.old.Name:
		return spec.Zone{}, fmt.Errorf("%s: it must hold one spec, named %s; sledctl launch -f makes other zones", d.path, d.old.Name)
	}
	return zones[0], nil
}

func (d *draft) discard() error {
	if !d.temporary {
		return nil
	}
	if err := os.Remove(d.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
