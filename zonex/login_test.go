package zonex_test

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

// finished is the reply of a command that ran to its end in a zone.
func finished(stdout string) zonehost.Reply {
	return zonehost.Reply{Stdout: stdout + "sledctl-finished\n"}
}

func wantCause(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
}

func TestExecAndShellKeepText(t *testing.T) {
	zonehost.Shells(t, nil, func(t *testing.T, host *zonehost.Canned) {
		out, err := host.Zones.Exec(host.Ctx, "web", `printf %s "it's" '$HOME' # a comment`, run.Query)
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, out.Stdout, "it's$HOME")
		_, err = host.Zones.Exec(host.Ctx, "web", "echo not ready; exit 3", run.Change)
		wantCause(t, err, "exit status 3: not ready")

		path, argv, err := host.Zones.Shell("web", []string{"printf", "[%s]", "a b", "it's", "$HOME", "", "*"})
		zonehost.Is(t, err, nil)
		printed, err := exec.Command(path, argv[1:]...).Output()
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, string(printed), "[a b][it's][$HOME][][*]")
	})
}

func TestLoginFailuresAreTyped(t *testing.T) {
	for reply, want := range map[zonehost.Reply]error{
		{Stdout: "half of it"}:                       zonex.ErrKilled,
		zonehost.Fails("zlogin: zone 'web' unknown"): zonex.ErrNoZone,
		zonehost.Fails("zlogin: login allowed only to running zones (web is 'installed')."): zonex.ErrState,
	} {
		host := zonehost.NewCanned(t, reply)
		_, err := host.Zones.Exec(host.Ctx, "web", "true", run.Change)
		zonehost.Is(t, err, want)
	}
}

func TestConsoleAndLoginShell(t *testing.T) {
	z := zonehost.NewCanned(t).Zones
	_, console, consoleErr := z.Console("web")
	_, shell, shellErr := z.Shell("web", nil)
	zonehost.Is(t, errors.Join(consoleErr, shellErr), nil)
	zonehost.Equal(t, [][]string{console, shell}, [][]string{{"zlogin", "-C", "web"}, {"zlogin", "web"}})
}

func TestMissingPackages(t *testing.T) {
	for with, c := range map[brand.Packager]struct {
		listing          string
		present, missing []string
	}{
		brand.IPS: {
			"editor/vim                         9.1.0-151052.0    i--\nooce/server/nginx (extra.omnios)   1.27.2-151052.0   im-\n",
			[]string{"vim", "server/nginx", "pkg:/editor/vim", "pkg://extra.omnios/ooce/server/nginx", "nginx@1.27", "vim@latest", "ooce/*"},
			[]string{"im", "/vim", "ooce/server", "nginx@1.2", "vim@9.1-151050"},
		},
		brand.Pkgin: {
			"nginx-1.26.2nb1;Lightweight HTTP server\npy312-yaml-6.0       YAML for Python\n",
			[]string{"nginx", "nginx-1.26", "nginx-1.26.2nb1", "py312-yaml"},
			[]string{"py312", "nginx-1.2", "nginx-devel"},
		},
	} {
		host := zonehost.NewCanned(t, finished(c.listing))
		missing, err := host.Zones.MissingPackages(host.Ctx, "web", with, append(c.present, c.missing...))
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, missing, c.missing)
	}
}

func TestInstallPackagesReadsTheOutcome(t *testing.T) {
	host := zonehost.NewCanned(t, zonehost.Reply{Exit: 4}, zonehost.Reply{Exit: 7}, finished(""), finished("vim-9.1;An editor\n"))
	install := func(with brand.Packager) error {
		return host.Zones.InstallPackages(host.Ctx, "web", with, []string{"vim", "nginx"})
	}
	zonehost.Is(t, install(brand.IPS), nil)
	zonehost.Is(t, install(brand.IPS), zonex.ErrBusy)
	wantCause(t, install(brand.Pkgin), "did not install nginx")
	wantCause(t, install(""), "no package tool")
}

func TestInstallersGetTheProxyAndAreHeardOnStdout(t *testing.T) {
	t.Setenv("https_proxy", "http://me:s3cret@proxy.example:3128")
	const installer = `echo "ERROR: cannot $* through $https_proxy"; exit 1`
	tools := map[string]string{"zoneadm": installer, "pkg": installer,
		"zlogin": `case "$*" in *s3cret*) exit 9;; esac; exec env -i PATH="$PATH" sh -c "$2"`}
	zonehost.Shells(t, tools, func(t *testing.T, host *zonehost.Canned) {
		const through = " through http://" + run.Masked + "@proxy.example:3128"
		wantCause(t, host.Zones.Install(host.Ctx, "web", nil), "ERROR: cannot -z web install"+through)
		wantCause(t, host.Zones.InstallPackages(host.Ctx, "web", brand.IPS, []string{"ooce/*"}), "ERROR: cannot install ooce/*"+through)
		zonehost.Equal(t, strings.Contains(fmt.Sprint(host.Calls), "s3cret"), false)
	})
}

func TestClockSynced(t *testing.T) {
	const tracking = "%s,%d,%s,%s,0.0,0.0,1.2,0.0,0.1,%s,0.001,8.0,Normal\n"
	for answer, want := range map[string]string{
		fmt.Sprintf(tracking, "C0000201,192.0.2.1", 3, "1700000000.5", "-0.001", "0.01"): "",
		fmt.Sprintf(tracking, "50505300,PPS", 1, "1700000000.5", "0.0", "0.0"):           "",
		fmt.Sprintf(tracking, "00000000,", 0, "0.0", "0.0", "1.0"):                       "no time source",
		fmt.Sprintf(tracking, "7F7F0101,", 8, "1700000000.5", "0.0", "0.0"):              "no time source",
		fmt.Sprintf(tracking, "C0000201,192.0.2.1", 10, "1700000000.5", "0.0", "0.0"):    "stratum is 10",
		fmt.Sprintf(tracking, "C0000201,192.0.2.1", 3, "536112000.0", "0.0", "0.0"):      "not set the clock",
		fmt.Sprintf(tracking, "C0000201,192.0.2.1", 3, "1700000000.5", "-0.06", "0.0"):   "is off by 0.06s",
		fmt.Sprintf(tracking, "C0000201,192.0.2.1", 3, "1700000000.5", "0.0", "0.4"):     "may be off by 0.201s",
		fmt.Sprintf(tracking, "C0000201,192.0.2.1", 3, "1700000000.5", "nan", "0.0"):     "cannot read",
		"506 Cannot talk to daemon\n": "cannot read",
	} {
		host := zonehost.NewCanned(t, finished(answer))
		if ok, why := host.Zones.ClockSynced(host.Ctx, "oxz_ntp_1"); ok != (want == "") || !strings.Contains(why, want) {
			t.Errorf("%q gave %v, %q; want %q", answer, ok, why, want)
		}
	}
}
