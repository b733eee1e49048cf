package names

import (
	"errors"
	"fmt"
	"strings"
)

const (
	fmriScheme = "svc:/"
	maxSMFName = 119
)

// FMRI names a service instance. It is always whole, svc:/S:I, since SMF's tools match anything less as a pattern.
type FMRI string

// WholeFMRI adds what a short FMRI leaves out, svc:/ and the instance default. It checks nothing.
func WholeFMRI(text string) FMRI {
	for _, prefix := range []string{"svc://localhost/", "svc:///", fmriScheme, "svc:", "/"} {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			text = rest
			break
		}
	}
	if !strings.Contains(text, ":") {
		text += ":default"
	}
	return FMRI(fmriScheme + text)
}

// ParseFMRI checks an FMRI and makes it whole: svc:/ may be left out, and no instance means default.
func ParseFMRI(text string) (FMRI, error) {
	fmri := WholeFMRI(text)
	service, instance, _ := strings.Cut(string(fmri[len(fmriScheme):]), ":")
	if len(service) > maxSMFName {
		return "", fmt.Errorf("the service name has %d bytes; the limit is %d", len(service), maxSMFName)
	}
	for part := range strings.SplitSeq(service, "/") {
		if err := checkSMFName("service name", part); err != nil {
			return "", fmt.Errorf("not an FMRI like svc:/site/web:default: %w", err)
		}
	}
	if err := checkSMFName("instance name", instance); err != nil {
		return "", err
	}
	return fmri, nil
}

// Service returns svc:/S.
func (f FMRI) Service() string { return strings.TrimSuffix(string(f), ":"+f.Instance()) }

// Instance returns I.
func (f FMRI) Instance() string { return string(f[strings.LastIndexByte(string(f), ':')+1:]) }

// Property names an SMF property as GROUP/NAME.
type Property string

// ParseProperty checks a GROUP/NAME pair.
func ParseProperty(text string) (Property, error) {
	group, name, ok := strings.Cut(text, "/")
	if !ok {
		return "", errors.New("a property is named GROUP/NAME, as in config/port")
	}
	if err := checkSMFName("property group", group); err != nil {
		return "", err
	}
	if err := checkSMFName("property name", name); err != nil {
		return "", err
	}
	return Property(text), nil
}

// Group returns the property group's name.
func (p Property) Group() string {
	group, _, _ := strings.Cut(string(p), "/")
	return group
}

// Name returns the property's name within its group.
func (p Property) Name() string {
	_, name, _ := strings.Cut(string(p), "/")
	return name
}

// checkSMFName follows libuutil's uu_check_name: an identifier, after an optional "provider,".
func checkSMFName(kind, name string) error {
	if err := CheckWord(kind, name, maxSMFName, "-_.,"); err != nil {
		return err
	}
	identifier := name
	if provider, rest, ok := strings.Cut(name, ","); ok {
		identifier = rest
		for part := range strings.SplitSeq(provider, ".") {
			if !startsWithLetter(part) {
				return fmt.Errorf("%s %q: each part before the comma must start with a letter", kind, name)
			}
		}
	}
	if !startsWithLetter(identifier) {
		return fmt.Errorf("%s %q must start with a letter", kind, name)
	}
	if strings.ContainsAny(identifier, ".,") {
		return fmt.Errorf("%s %q may have dots only in a prefix that ends with its one comma, as in com.example,name", kind, name)
	}
	return nil
}
