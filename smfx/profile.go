package smfx

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

// bundleName tells sledctl's site profile from one that an image brought.
const bundleName = "sledctl"

const profileHeader = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="profile" name="` + bundleName + `">
`

// Instance is what a profile says of one instance.
type Instance struct {
	FMRI       names.FMRI
	Enabled    bool
	Properties Properties
	// Remove are properties that were set before and are given up. Only Prepare reads it.
	Remove []names.Property
}

// Profile returns a site profile. The same instances, in any order, give the same bytes. SMF skips, in silence, an
// instance that no manifest declares.
func (c *Catalog) Profile(instances []Instance) ([]byte, error) {
	sorted := slices.SortedFunc(slices.Values(instances), func(a, b Instance) int {
		return cmp.Or(cmp.Compare(a.FMRI.Service(), b.FMRI.Service()), cmp.Compare(a.FMRI, b.FMRI))
	})
	out := bytes.NewBufferString(profileHeader)
	for i, instance := range sorted {
		if err := checkFMRI(instance.FMRI); err != nil {
			return nil, err
		}
		if i > 0 && sorted[i-1].FMRI == instance.FMRI {
			return nil, fmt.Errorf("%s is in the profile twice", instance.FMRI)
		}
		service := instance.FMRI.Service()
		if i == 0 || sorted[i-1].FMRI.Service() != service {
			fmt.Fprintf(out, "  <service name=%s type=\"service\" version=\"1\">\n", attribute(strings.TrimPrefix(service, "svc:/")))
		}
		if err := writeInstance(out, instance, c.groupTypes(instance.FMRI)); err != nil {
			return nil, fmt.Errorf("%s: %w", instance.FMRI, err)
		}
		if i == len(sorted)-1 || sorted[i+1].FMRI.Service() != service {
			out.WriteString("  </service>\n")
		}
	}
	out.WriteString("</service_bundle>\n")
	return out.Bytes(), nil
}

func writeInstance(out *bytes.Buffer, instance Instance, types groupTypes) error {
	properties, err := instance.Properties.normalized()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "    <instance name=%s enabled=\"%t\">\n", attribute(instance.FMRI.Instance()), instance.Enabled)
	sorted := properties.sortedNames()
	for _, group := range properties.groups() {
		kind, err := types.of(group)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "      <property_group name=%s type=%s>\n", attribute(group), attribute(kind))
		for _, name := range sorted {
			if name.Group() == group {
				writeProperty(out, name.Name(), properties[name])
			}
		}
		out.WriteString("      </property_group>\n")
	}
	out.WriteString("    </instance>\n")
	return nil
}

func writeProperty(out *bytes.Buffer, name string, value Value) {
	head := fmt.Sprintf("name=%s type=%s", attribute(name), attribute(string(value.Type)))
	switch len(value.Values) {
	case 0: // the DTD has no empty list
		fmt.Fprintf(out, "        <property %s/>\n", head)
	case 1:
		fmt.Fprintf(out, "        <propval %s value=%s/>\n", head, attribute(value.Values[0]))
	default:
		fmt.Fprintf(out, "        <property %s>\n          <%s_list>\n", head, value.Type)
		for _, text := range value.Values {
			fmt.Fprintf(out, "            <value_node value=%s/>\n", attribute(text))
		}
		fmt.Fprintf(out, "          </%s_list>\n        </property>\n", value.Type)
	}
}

// attribute quotes a text. Tabs and line breaks become references, which a parser does not turn into spaces.
func attribute(text string) string {
	var escaped strings.Builder
	_ = xml.EscapeText(&escaped, []byte(text)) // a Builder never fails
	return `"` + escaped.String() + `"`
}
