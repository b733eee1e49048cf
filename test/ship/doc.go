// Package ship owns the tests of what ships beside the binaries: the installed tree, man pages, completions, SMF
// services, alert rules, the Ansible role and the demo. Each uses the real tool, and skips where that is absent, unless
// CI=true. It holds no code for others to import.
package ship
