package zonecfg

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/zones"
)

// verify is what verify and commit check.
func (s *session) verify() error {
	problems := []error{s.checkBrand(), s.checkPrivileges(), s.checkScheduling()}
	if s.config.Props["zonepath"] == "" {
		problems = append(problems, failf("zonepath cannot be empty."))
	}
	for _, net := range s.config.All("net") {
		problems = append(problems, s.checkNet(net))
	}
	for _, name := range s.config.Values("dataset", "name") {
		if strings.Trim(name, zones.Alphanumerics+"-_.:/ ") != "" || slices.Contains(strings.Split(name, "/"), "") {
			problems = append(problems, failf("dataset: name invalid"))
		}
	}
	if s.open != nil {
		problems = append(problems, failf("resource specification incomplete"))
	}
	if err := errors.Join(problems...); err != nil {
		return failf("%v\nZone %s failed to verify", err, s.zone)
	}
	return nil
}

func (s *session) checkNet(r zones.Resource) error {
	link := r.Props["physical"]
	addressed := func(net zones.Resource) bool {
		return net.Props["physical"] == link && net.Props["allowed-address"] != ""
	}
	switch exclusive := s.config.Exclusive(); {
	case !exclusive && r.Props["allowed-address"] != "":
		return failf("net: allowed-address cannot be specified for a shared IP type")
	case !exclusive:
		return required(r, "address")
	case r.Props["address"] != "":
		return failf("net: address cannot be specified for an exclusive IP type")
	case r.Props["defrouter"] != "" && !slices.ContainsFunc(s.config.All("net"), addressed):
		return failf("net: defrouter for %s cannot be specified without allowed-address for an exclusive IP type", link)
	}
	return nil
}

func (s *session) checkScheduling() error {
	_, shares := s.config.Named("rctl", "zone.cpu-shares")
	_, capped := s.config.Named("rctl", "zone.cpu-cap")
	switch class := s.config.Props["scheduling-class"]; {
	case shares && s.has("dedicated-cpu"):
		return failf("rctl zone.cpu-shares and dedicated-cpu are incompatible.")
	case shares && class != "" && class != "FSS":
		return failf("WARNING: rctl zone.cpu-shares and scheduling-class=%s are incompatible", class)
	case capped && s.has("dedicated-cpu"):
		return failf("rctl zone.cpu-cap and the dedicated-cpu are incompatible.")
	}
	return nil
}

func (s *session) checkAdmin(r zones.Resource) error {
	users, err := os.ReadFile(filepath.Join(s.Dir, "etc/passwd"))
	if err != nil {
		return err
	}
	if !strings.Contains("\n"+string(users), "\n"+r.Props["user"]+":") {
		return failf("user %s is not a valid username", r.Props["user"])
	}
	for auth := range strings.SplitSeq(r.Props["auths"], ",") {
		if !among("login manage clonefrom", auth) {
			return failf("'%s' is not a valid authorization", auth)
		}
	}
	return nil
}

// securityFlags reads a list of flags as a set of bits.
func securityFlags(list string) (set uint, ok bool) {
	bits := map[string]uint{"none": 0, "aslr": 1, "forbidnullmap": 2, "noexecstack": 4, "all": 7}
	for _, item := range strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' }) {
		bit, known := bits[strings.TrimLeft(item, "+-!")]
		switch {
		case !known:
			return 0, false
		case item[0] == '-' || item[0] == '!':
			set &^= bit
		default:
			set |= bit
		}
	}
	return set, true
}

func checkSecurityFlags(r zones.Resource) error {
	sets := map[string]uint{"upper": ^uint(0)}
	for _, name := range []string{"default", "upper", "lower"} {
		if list := r.Props[name]; list != "" {
			var ok bool
			if sets[name], ok = securityFlags(list); !ok {
				return failf("%s security flags '%s' are invalid", name, list)
			}
		}
	}
	switch {
	case sets["default"]&^sets["upper"] != 0:
		return failf("default secflags must be within the upper limit")
	case sets["lower"]&^sets["default"] != 0:
		return failf("default secflags must be above the lower limit")
	}
	return nil
}

// privileges are the names in privileges(7), and the sets.
const privileges = `all basic none zone contract_event contract_identity contract_observer cpc_cpu dtrace_kernel dtrace_proc
dtrace_user file_chown file_chown_self file_dac_execute file_dac_read file_dac_search file_dac_write file_downgrade_sl file_flag_set
file_link_any file_owner file_read file_setid file_upgrade_sl file_write graphics_access graphics_map ipc_dac_read ipc_dac_write
ipc_owner net_access net_bindmlp net_icmpaccess net_mac_aware net_mac_implicit net_observability net_privaddr net_rawaccess proc_audit
proc_chroot proc_clock_highres proc_exec proc_fork proc_info proc_lock_memory proc_meminfo proc_owner proc_priocntl proc_prioup
proc_secflags proc_session proc_setid proc_taskid proc_zone sys_acct sys_admin sys_audit sys_config sys_devices sys_dl_config
sys_ip_config sys_ipc_config sys_iptun_config sys_linkdir sys_mount sys_net_config sys_nfs sys_ppp_config sys_res_bind sys_res_config
sys_resource sys_smb sys_suser_compat sys_time sys_trans_label virt_manage win_colormap win_config win_dac_read win_dac_write
win_devices win_dga win_downgrade_sl win_fontpath win_mac_read win_mac_write win_selection win_upgrade_sl xvm_control`

func (s *session) checkPrivileges() error {
	if s.config.Props["limitpriv"] == "" {
		return nil
	}
	known := strings.Fields(privileges)
	for i, item := range strings.Split(s.config.Props["limitpriv"], ",") {
		name := strings.TrimPrefix(strings.ToLower(strings.TrimLeft(item, "!-")), "priv_")
		if !slices.Contains(known, name) && (i > 0 || item != "default") {
			return failf("%s: invalid privilege: %s", s.zone, item)
		}
	}
	return nil
}
