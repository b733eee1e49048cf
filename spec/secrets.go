package spec

import (
	"crypto/sha256"
	"fmt"
	"strings"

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
	return secrets
}

func (z Zone) withSecrets(mode SecretMode) Zone {
	return z.mapValues(func(fmri names.FMRI, p Property) []string {
		if !p.Secret || mode == ShowSecrets {
			return p.Values
		}
		// The name says which property it is; the digest of its place keeps it apart from its namesakes.
		label := strings.NewReplacer("-", "_", ".", "_", ",", "_").Replace(p.Name.Name())
		variables := make([]string, len(p.Values))
		for i := range variables {
			place := sha256.Sum256(fmt.Appendln(nil, z.Name, fmri, p.Name, i))
			variables[i] = fmt.Sprintf("${var.secret_%s_%x}", label, place[:6])
		}
		return variables
	})
}
