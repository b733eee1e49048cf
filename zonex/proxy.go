package zonex

import (
	"context"
	"net/url"
	"os"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
)

var proxyVariables = []string{"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}

// withProxy returns this process's proxy variables as NAME=VALUE, and a context that masks their credentials.
func withProxy(ctx context.Context) (context.Context, []string) {
	var variables, secrets []string
	for _, name := range proxyVariables {
		value := os.Getenv(name)
		if value == "" {
			continue
		}
		variables = append(variables, name+"="+value)
		// By hand, since a value that is no valid URL is the likeliest to be quoted in an error.
		at := strings.LastIndexByte(value, '@')
		if at < 0 {
			continue
		}
		credentials := value[:at]
		if _, rest, ok := strings.Cut(credentials, "://"); ok {
			credentials = rest
		}
		_, password, _ := strings.Cut(credentials, ":")
		decoded, _ := url.PathUnescape(password)
		secrets = append(secrets, credentials, password, decoded)
	}
	return run.WithSecrets(ctx, secrets), variables
}
