#!/bin/sh
# A zone's whole life on a simulated sled. It needs sledctl and sledsim on PATH, no root, and leaves nothing behind.
set -eu

# Settings from the environment would win over the sandbox's, and could point at a real host's tools or ledger.
for name in $(env | sed -n 's/^\(SLEDCTL_[A-Z0-9_]*\)=.*/\1/p'); do
	unset "$name"
done

say() { printf '\n# %s\n' "$*"; }
run() {
	printf '$ %s\n' "$*"
	"$@"
}

# Not in TMPDIR, which may hold characters that a zone's path cannot.
sled=$(mktemp -d /tmp/sled.XXXXXX)
trap 'cd /; rmdir "$sled" 2>/dev/null || sledsim destroy "$sled" >/dev/null' EXIT
trap 'exit 130' INT TERM HUP PIPE
sledsim create "$sled" --u2 3 >/dev/null
cd "$sled"
# shellcheck source=/dev/null
. ./env

say "A simulated sled with two M.2s and three U.2s. The ledger goes on both M.2s."
run sledctl version
run sledctl init
datasets=$(zfs list -H -o name)
links=$(dladm show-vnic -p -o link)

say "Launch three zones: web needs db, and db needs dns."
run sledctl launch -f demo.yaml
run sledctl status --check

say "The same again changes nothing."
run sledctl launch -f demo.yaml

say "Stop one, then reboot the sled. Its zones and their configurations are gone."
run sledctl stop web --quiet
run sledsim reboot "$sled"
run sledctl status

say "Replay brings back what was running, and not what was stopped."
run sledctl replay --quiet
run sledctl status --check

say "Stop them all. Their roots and links go; the data of db stays."
run sledctl stop --all --quiet
run sledctl status db

say "Data goes only when asked. Then gc collects the templates that nothing needs."
run sledctl rm --all --purge --yes --quiet
run sledctl gc

if [ "$(zfs list -H -o name)" != "$datasets" ] || [ "$(zoneadm list -c)" != global ] || [ "$(dladm show-vnic -p -o link)" != "$links" ]; then
	echo "demo: a dataset, zone or link was left behind" >&2
	exit 1
fi
say "The sled's datasets, zones and links are as they were at the start."
