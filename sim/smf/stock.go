package smf

var manifestImport = name{"system/manifest-import", "default"}

// stock is a service that every root starts with.
type stock struct {
	fmri, description string
	needs             []string
	disabled          bool
	config            []property
	// state names an empty group on the instance, which its daemon would fill.
	state string
}

// stockRepository holds the services that real manifests depend on, and
// system-log, which has a config group for a spec to set.
func stockRepository() repository {
	const (
		root       = "svc:/system/filesystem/root:default"
		usr        = "svc:/system/filesystem/usr:default"
		minimal    = "svc:/system/filesystem/minimal:default"
		local      = "svc:/system/filesystem/local:default"
		loopback   = "svc:/network/loopback:default"
		physical   = "svc:/network/physical:default"
		network    = "svc:/milestone/network:default"
		singleUser = "svc:/milestone/single-user:default"
		multiUser  = "svc:/milestone/multi-user:default"
	)
	var repo repository
	for _, s := range []stock{
		{fmri: restarterFMRI, description: "master restarter"},
		{fmri: root, description: "root file system mount"},
		{fmri: usr, description: "read/write root file systems mounts", needs: []string{root}},
		{fmri: minimal, description: "minimal file system mounts", needs: []string{usr}},
		{fmri: loopback, description: "loopback network interface"},
		{fmri: IPManagement, description: "IP interface management", state: "ipmgmtd"},
		{fmri: physical, description: "physical network interfaces", needs: []string{loopback}},
		{fmri: network, description: "Network milestone", needs: []string{loopback, physical}},
		{fmri: "svc:/network/initial:default", description: "initial network services", needs: []string{network}},
		{fmri: "svc:/network/service:default", description: "layered network services", needs: []string{network}},
		{fmri: "svc:/network/routing-setup:default", description: "Initial routing-related configuration.", needs: []string{network}},
		{fmri: "svc:/network/routing/ndp:default", description: "IPv6 neighbor discovery daemon", needs: []string{network}},
		{fmri: "svc:/milestone/name-services:default", description: "name services milestone"},
		{fmri: manifestImport.String(), description: "service manifest import", needs: []string{minimal}},
		{fmri: singleUser, description: "single-user milestone", needs: []string{manifestImport.String(), network}},
		{fmri: local, description: "local file system mounts", needs: []string{singleUser}},
		{fmri: multiUser, description: "multi-user milestone", needs: []string{singleUser, local}},
		{fmri: "svc:/milestone/multi-user-server:default", description: "multi-user plus exports milestone", needs: []string{multiUser}},
		{fmri: "svc:/system/cron:default", description: "clock daemon (cron)", needs: []string{local}},
		{
			fmri: "svc:/system/system-log:default", description: "system log", needs: []string{local},
			config: []property{flag("log_from_remote", false)},
		},
		{fmri: "svc:/network/dns/client:default", description: "DNS resolver", needs: []string{network}, disabled: true},
		{fmri: "svc:/network/ssh:default", description: "SSH server", needs: []string{local, network}, disabled: true},
	} {
		repo.addStock(s)
	}
	return repo
}

func (r *repository) addStock(s stock) *instance {
	n, _ := parseName(s.fmri)
	svc := r.addService(n.Service)
	svc.Stock, svc.Description = true, s.description
	svc.Groups = groups{{Name: "start", Type: groupMethod, Props: []property{text("exec", ":true")}}}
	if s.needs != nil {
		svc.Groups = append(svc.Groups, dependency{requireAll, "none", s.needs}.group("needs", "service"))
	}
	if s.config != nil {
		svc.Groups = append(svc.Groups, &group{Name: "config", Type: "application", Props: s.config})
	}
	if s.fmri == Replay {
		svc.Imported = svc.Groups.copyOf(false) // so that importing its manifest replaces them
	}
	inst := svc.addInstance(n.Instance)
	if inst.Groups = (groups{generalGroup(!s.disabled)}); s.state != "" {
		inst.Groups.ensure(&group{Name: s.state, Type: "application"})
	}
	return inst
}
