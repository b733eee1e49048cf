package resource

import (
	"strings"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex/brand"
)

// keptRoot tells of a root that holds one OS build's /etc and /var under another's /usr and /lib.
var keptRoot = Resource{Check: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if stamp, _ := facts.StampOf(f.Root()); stamp.Build == "" || f.Mode.Actor == facts.Dependent {
		return nil
	}
	if o := askBuild(f); o != nil {
		return o
	}
	if warning := OutdatedRoot(f); warning != "" {
		p.Warn("%s", warning)
	}
	return nil
}}

// OutdatedRoot is the warning for a kept root after an OS update, or "".
func OutdatedRoot(f *facts.Zone) string {
	if stamp, _ := facts.StampOf(f.Root()); stamp.Build == "" || f.Build == "" || stamp.Build == f.Stamp().Build {
		return ""
	}
	return f.Name() + ": its kept root was installed under another OS build, and nothing updates it; move its state to data, and make it again"
}

func askBuild(f *facts.Zone) *facts.Obstacle {
	if f.Spec.Root != spec.Keep || f.Brand.Source != brand.Layers {
		return nil
	}
	return f.Ask(facts.Build)
}

// pinnedImages objects unless a template or the files still have the contents that the zone is held to.
func pinnedImages(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if o := f.Ask(facts.Image); o != nil {
		return o
	}
	tree, _ := f.Storage.Tree(f.Record.Pool)
	images := strings.Join(f.Spec.ImagePaths(), ", ")
	kept := f.World.UsesTemplate(f.Spec) && f.World.TemplateReady(tree, templateOf(f).Dataset)
	if kept || !f.Image.Gone {
		p.Meet(facts.NeedImage, images)
		return nil
	}
	why := "pool " + f.Record.Pool.Name + " has no template of that for this OS build"
	for _, dataset := range tree.All() {
		if stamp, _ := facts.StampOf(dataset); stamp.Digest == f.Image.Digest && f.World.Owns(facts.SharedID, dataset) && dataset.Name != templateOf(f).Dataset {
			why = "an OS update has outdated the template of that"
		}
	}
	contents := "the old contents"
	if facts.AreDigests(f.Record.Digests) {
		contents = "the contents with SHA-256 " + strings.Join(f.Record.Digests, ", ")
	}
	return facts.Wait(facts.NeedImage, facts.Image|facts.Storage, "%s no longer holds what this revision was launched with, and %s", images, why).
		Advise("put back %s, or use the present ones: sledctl launch --replace %s", contents, facts.Quote(f.Record.Spec.Name))
}
