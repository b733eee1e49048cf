package zonecfg

import (
	"errors"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/dladm"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const (
	// globals is in the order that info and export print.
	globals         = "zonepath brand autoboot bootargs pool limitpriv scheduling-class ip-type hostid fs-allowed"
	optionalGlobals = "bootargs pool limitpriv scheduling-class hostid fs-allowed"
	maxAttrValue    = 255
	mebibyte        = 1 << 20
)

// propsOf lists a resource's properties in the order they print, or nil if it is not modelled.
func (s *session) propsOf(resourceType string) []string {
	switch resourceType {
	case "fs":
		return []string{"dir", "special", "raw", "type", "options"}
	case "net":
		if s.omniOS {
			return []string{"address", "allowed-address", "defrouter", "global-nic", "mac-addr", "physical", "vlan-id"}
		}
		return []string{"address", "allowed-address", "physical", "defrouter"}
	case "device":
		return []string{"match"}
	case "attr":
		return []string{"name", "type", "value"}
	case "dataset":
		return []string{"name"}
	case "capped-cpu":
		return []string{"ncpus"}
	case "capped-memory":
		return []string{"physical", "swap", "locked"}
	default:
		return nil
	}
}

// checkGlobal returns a global property's value as it is stored.
func (s *session) checkGlobal(name, value string) (string, error) {
	switch {
	case name == "zonename" || name == "cpu-shares" || strings.HasPrefix(name, "max-"):
		return "", tool.NotModelled("zonecfg set %s", name)
	case !among(globals, name):
		return "", failf("%s is not a valid property in the global scope.", name)
	case name == "zonepath":
		return checkZonepath(value)
	case name == "autoboot" && value != "true" && value != "false":
		return "", failf("autoboot value must be 'true' or 'false'.")
	case name == "ip-type" && value != "shared" && value != "exclusive":
		return "", failf("ip-type value must be 'shared' or 'exclusive'.")
	case name == "ip-type" && value == "exclusive":
		return value, s.checkBrand()
	}
	return value, nil
}

func checkZonepath(path string) (string, error) {
	if !strings.HasPrefix(path, "/") {
		return "", failf("%s is not an absolute path.", path)
	}
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(parts) == 0 {
		return "", failf("/ is not allowed as a zonepath.")
	}
	return "/" + strings.Join(parts, "/"), nil
}

func (s *session) checkBrand() error {
	if !zones.KnownBrand(s.config.Props["brand"], s.omniOS) {
		return failf("%s: unknown brand.", s.zone)
	}
	return nil
}

// parseSize reads a number of bytes, which may have a fraction and then K, M, G or T.
func parseSize(text string) (size uint64, ok bool) {
	number := strings.TrimRight(text, "kKmMgGtT")
	value, err := strconv.ParseFloat(number, 64)
	if len(text) > len(number) {
		value = math.Ldexp(value, 10*strings.Index(" KMGT", strings.ToUpper(text[len(number):])))
	}
	if err != nil || len(text) > len(number)+1 || !(value >= 0 && value < math.MaxUint64) {
		return 0, false
	}
	return uint64(value), true
}

// cpuCap is ncpus in hundredths. illumos-gate truncates in single precision, and OmniOS rounds in double.
func (s *session) cpuCap(ncpus string) int {
	cpus, err := strconv.ParseFloat(ncpus, 64)
	switch {
	case err != nil || !(cpus > 0 && cpus < 1e7):
		return 0
	case !s.omniOS:
		return int(float32(float32(cpus) * 100))
	case cpus*100 < 1:
		return 0
	}
	return int(math.Round(cpus * 100))
}

func (s *session) checkResourceProp(resourceType, name, value string) error {
	switch resourceType {
	case "capped-cpu":
		if s.cpuCap(value) < 1 {
			return failf("%s property is out of range.", name)
		}
	case "capped-memory":
		size, ok := parseSize(value)
		switch {
		case !ok:
			return failf("A non-negative number with a required scale suffix (K, M, G or T) was expected here.")
		case name == "physical" && size < mebibyte:
			return failf("physical value is too small.  It must be at least 1M.")
		case name == "swap" && size < 50*mebibyte:
			return failf("swap value is too small.  It must be at least 50M.")
		}
	case "net":
		return checkNetProp(name, value)
	}
	return nil
}

func checkNetProp(name, value string) error {
	switch name {
	case "address", "allowed-address", "defrouter":
		host, _, hasPrefix := strings.Cut(value, "/")
		address, err := netip.ParseAddr(host)
		if hasPrefix {
			_, err = netip.ParsePrefix(value)
		}
		if err != nil {
			return failf("%s: Bogus network address", value)
		}
		if address.Is6() && !hasPrefix && name != "defrouter" {
			return failf("%s: IPv6 addresses require /prefix-length suffix.", value)
		}
	}
	return nil
}

func required(r zones.Resource, names ...string) error {
	var missing []error
	for _, name := range names {
		if r.Props[name] == "" {
			missing = append(missing, failf("%s: %s not specified", r.Type, name))
		}
	}
	return errors.Join(missing...)
}

// checkResource is what `end` checks.
func (s *session) checkResource(r zones.Resource) error {
	var err error
	var key string
	switch r.Type {
	case "fs":
		key, err = "dir", required(r, "dir", "special", "type")
		if err == nil && r.Props["dir"][0] != '/' {
			err = failf("dir %s is not an absolute path.", r.Props["dir"])
		}
	case "net":
		key, err = "physical", s.checkNet(r)
	case "device":
		key, err = "match", required(r, "match")
	case "dataset":
		key, err = "name", required(r, "name")
	case "attr":
		key, err = "name", checkAttr(r)
	case "capped-cpu":
		return required(r, "ncpus")
	default:
		return checkMemory(r)
	}
	if err != nil {
		return err
	}
	for i, other := range s.config.Resources {
		if i == s.replaces || other.Type != r.Type || other.Props[key] != r.Props[key] {
			continue
		}
		switch r.Type {
		case "net":
			return failf("A net resource with the physical '%s', and allowed-address '%s' already exists.", r.Props[key], r.Props["allowed-address"])
		case "attr":
			return failf("An attr resource with the name '%s' already exists.", r.Props[key])
		default:
			return failf("A %s resource with the %s '%s' already exists.", r.Type, key, r.Props[key])
		}
	}
	return nil
}

func (s *session) checkNet(r zones.Resource) error {
	if err := required(r, "physical"); err != nil {
		return err
	}
	switch exclusive := s.config.Exclusive(); {
	case !exclusive && r.Props["allowed-address"] != "":
		return failf("net: allowed-address cannot be specified for a shared IP type")
	case !exclusive:
		return required(r, "address")
	case !dladm.ValidName(r.Props["physical"]):
		return failf("%s: invalid physical interface name", r.Props["physical"])
	case r.Props["address"] != "":
		return failf("net: address cannot be specified for an exclusive IP type")
	case r.Props["defrouter"] != "" && r.Props["allowed-address"] == "":
		return failf("net: defrouter cannot be specified without allowed-address for an exclusive IP type")
	}
	return nil
}

func checkAttr(r zones.Resource) error {
	if err := required(r, "name", "type", "value"); err != nil {
		return err
	}
	name, value := r.Props["name"], r.Props["value"]
	if strings.IndexByte(zones.Alphanumerics, name[0]) < 0 {
		return failf("Invalid attr name %s: must start with an alpha-numeric character.", name)
	}
	if strings.Trim(name, zones.Alphanumerics+"-.") != "" {
		return failf("Invalid attr name %s: can only contain alpha-numeric characters, plus '-' and '.'.", name)
	}
	_, intErr := strconv.ParseInt(value, 10, 64)
	_, uintErr := strconv.ParseUint(value, 10, 64)
	valid, known := map[string]bool{
		"boolean": value == "true" || value == "false", "int": intErr == nil, "uint": uintErr == nil, "string": len(value) <= maxAttrValue,
	}[r.Props["type"]]
	if !known {
		return failf("invalid attr type '%s'", r.Props["type"])
	}
	if !valid {
		return failf("invalid attr value for type=%s", r.Props["type"])
	}
	return nil
}

func checkMemory(r zones.Resource) error {
	if len(r.Props) == 0 {
		return failf("No property was specified.  One of physical, swap or locked is required.")
	}
	physical, capped := parseSize(r.Props["physical"])
	if locked, _ := parseSize(r.Props["locked"]); capped && locked > physical {
		return failf("The physical cap must be greater than or equal to the locked cap.")
	}
	return nil
}

// verify is what verify and commit check.
func (s *session) verify() error {
	problems := []error{s.checkBrand(), s.checkPrivileges()}
	if s.config.Props["zonepath"] == "" {
		problems = append(problems, failf("zonepath cannot be empty."))
	}
	for _, net := range s.config.All("net") {
		problems = append(problems, s.checkNet(net))
	}
	if s.open != nil {
		problems = append(problems, failf("resource specification incomplete"))
	}
	if err := errors.Join(problems...); err != nil {
		return failf("%v\nZone %s failed to verify", err, s.zone)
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
