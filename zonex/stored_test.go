package zonex_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sledctl/sledctl/test/testhost/zonehost"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

var (
	webConfig = zonecfg.Config{Properties: map[string]string{"zonepath": "/zone/web", "brand": "sparse", "autoboot": "false", "ip-type": "exclusive"}}
	webExport = zonehost.Reply{Stdout: "create -b\nset zonepath=/zone/web\nset brand=sparse\nset autoboot=false\nset ip-type=exclusive\n"}
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	zonehost.Is(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o640)), nil)
}

func storeWeb(t *testing.T, host *zonehost.Canned, elements string) {
	t.Helper()
	writeFile(t, host.Root+"/etc/zones/web.xml", `<zone name="web" zonepath="/zone/web" brand="sparse" autoboot="false" ip-type="exclusive">`+elements+"</zone>")
}

func wantStored(t *testing.T, host *zonehost.Canned, want zonecfg.Config) {
	t.Helper()
	got, err := host.Zones.ReadConfig(host.Ctx, "web")
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, got, want.Normalize())
}

func TestReadConfigRunsNoCommand(t *testing.T) {
	host := zonehost.NewCanned(t)
	for _, comment := range []string{"one", "two"} {
		storeWeb(t, host, `<attr name="comment" type="string" value="`+comment+`"/>`)
		wantStored(t, host, webConfig.WithAttr("comment", comment))
	}
	_, err := host.Zones.ReadConfig(host.Ctx, "db")
	zonehost.Is(t, err, zonex.ErrNoZone)
	storeWeb(t, host, "<attr")
	_, err = host.Zones.ReadConfig(host.Ctx, "web")
	wantCause(t, err, "not valid XML")
	zonehost.Equal(t, host.Calls, nil)
}

func TestReadConfigAsksZonecfgOnceForWhatItDoesNotKnow(t *testing.T) {
	host := zonehost.NewCanned(t, zonehost.Reply{Stdout: "create -b\n"}, webExport)
	storeWeb(t, host, "<novel/>")
	_, err := host.Zones.ReadConfig(host.Ctx, "web")
	wantCause(t, err, "cut short")
	wantStored(t, host, webConfig)
	wantStored(t, host, webConfig)
	zonehost.Equal(t, host.Calls, []string{"zonecfg -z web export", "zonecfg -z web export"})
}

func TestAWrongHostRootHidesNoZone(t *testing.T) {
	wantStored(t, zonehost.NewCanned(t, webExport), webConfig)
}

func TestOnlyNeededConfigCommandsRun(t *testing.T) {
	host := zonehost.NewCanned(t)
	storeWeb(t, host, "")
	zonehost.Is(t, host.Zones.EditConfig(host.Ctx, "web", webConfig, webConfig), nil)
	zonehost.Is(t, host.Zones.CreateConfig(host.Ctx, "db", webConfig), nil)
	zonehost.Equal(t, len(host.Calls), 1)
}
