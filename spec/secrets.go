package spec

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sledctl/sledctl/internal/names"
)

// SecretMode says how Marshal writes secret values.
type SecretMode int

const (
	// SecretsAsVars writes ${var.secret_...} with stable names, so that loading needs --set.
	SecretsAsVars SecretMode = iota
	// ShowSecrets writes them as they are.
	ShowSecrets
)

// The masks that Diff shows in place of a secret.
const (
	hiddenSecret  = "(hidden)"
	changedSecret = "(hidden, changed)"
)

var errMask = errors.New("this is the mask that stands for a hidden secret; give the secret itself")

// Secrets returns the secret values that are not empty.
func (z Zone) Secrets() []string {
	var secrets []string
	for _, service := range z.Services {
		for _, property := range service.Properties {
			for _, value := range property.Values {
				if property.Secret && value != "" {
					secrets = append(secrets, value)
				}
			}
		}
	}
	for _, file := range z.Files {
		if file.Secret && len(file.Content) > 0 {
			secrets = append(secrets, string(file.Content))
		}
	}
	return secrets
}

func (z Zone) withSecrets(mode SecretMode) Zone {
	if mode == ShowSecrets {
		return z
	}
	z.Files = edited(z.Files, func(f *File) {
		if f.Secret {
			f.Content, f.Template = []byte(secretVariable(path.Base(f.Path), z.Name, f.Path)), true
		}
	})
	return z.mapValues(func(fmri names.FMRI, p Property) []string {
		if !p.Secret {
			return p.Values
		}
		variables := make([]string, len(p.Values))
		for i := range variables {
			variables[i] = secretVariable(p.Name.Name(), z.Name, string(fmri), string(p.Name), strconv.Itoa(i))
		}
		return variables
	})
}

var notInVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\W`)
})

// secretVariable names a secret by its label, and keeps it apart from its namesakes by a digest of its place.
func secretVariable(label string, place ...string) string {
	digest := sha256.Sum256([]byte(strings.Join(place, " ") + "\n"))
	return fmt.Sprintf("${var.secret_%s_%x}", notInVariable().ReplaceAllString(label, "_"), digest[:6])
}

// maskedBeside hides what is secret in z or in other, with the mask ifChanged where the two differ. A file that is
// not text is shown by its digest.
func (z Zone) maskedBeside(other Zone, ifChanged string) Zone {
	mask := func(changed bool) string {
		if changed {
			return ifChanged
		}
		return hiddenSecret
	}
	z.Files = edited(z.Files, func(f *File) {
		i := slices.IndexFunc(other.Files, func(twin File) bool { return twin.Path == f.Path })
		if f.Secret || i >= 0 && other.Files[i].Secret {
			f.Content = []byte(mask(i >= 0 && !bytes.Equal(f.Content, other.Files[i].Content)))
		} else if !f.isText() {
			f.Content = fmt.Appendf(nil, "(%d bytes, sha256 %x)", len(f.Content), sha256.Sum256(f.Content))
		}
	})
	return z.mapValues(func(fmri names.FMRI, p Property) []string {
		service, _ := other.service(fmri)
		i := slices.IndexFunc(service.Properties, func(twin Property) bool { return twin.Name == p.Name })
		if p.Secret || i >= 0 && service.Properties[i].Secret {
			return []string{mask(i >= 0 && !slices.Equal(p.Values, service.Properties[i].Values))}
		}
		return p.Values
	})
}

// mapValues returns z with a copy of its services, in which each property has the values that change gives.
func (z Zone) mapValues(change func(names.FMRI, Property) []string) Zone {
	z.Services = edited(z.Services, func(s *Service) {
		s.Properties = edited(s.Properties, func(p *Property) { p.Values = change(s.FMRI, *p) })
	})
	return z
}
