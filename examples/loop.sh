#!/bin/sh
# Launches, stops and removes a zone ROUNDS times, with a new name and address
# each time, then checks that the host has the zones, links and datasets it had.
#
#   loop.sh 200 /tmp/sled/demo.tar.gz     an omicron1 zone from an image
#   loop.sh 20                            a sparse zone, on OmniOS
#
# LINK (underlay0) is the link under the zone's NIC. FMRI and PROPERTY say which
# service gets the address. The ledger must exist, and nothing else may change
# the host meanwhile. `sledctl gc` runs before the first round and after the last.
#
# Exit: 0 if nothing leaked, 1 if something did, else that of the command that failed.
set -eu

case ${1-} in
'' | *[!0-9]*)
	echo "usage: $0 ROUNDS [IMAGE]" >&2
	exit 2
	;;
esac
rounds=$1
image=${2-}

if [ -n "$image" ]; then
	# shellcheck disable=SC2016 # sledctl fills it in
	source='images: ["${var.image}"]'
	: "${FMRI:=svc:/site/demo:default}"
else
	source='brand: sparse'
	: "${FMRI:=svc:/system/system-log:default}"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM

# No pipes, so that a listing that fails ends the script.
inventory() {
	zoneadm list -c >"$work/zone"
	dladm show-link -p -o link >"$work/link"
	zfs list -H -t all -o name >"$work/dataset"
	for kind in zone link dataset; do
		sed "s/^/$kind /" "$work/$kind"
	done >"$1"
	sort -o "$1" "$1"
}

sledctl gc --quiet
inventory "$work/before"

round=1
while [ "$round" -le "$rounds" ]; do
	name=loop-$$-$round
	address=$(printf 'fd00:1122:3344:101::%x:%x' $((round / 65536)) $((round % 65536)))
	echo "round $round of $rounds: $name at $address"
	sledctl launch --quiet -f - --set name="$name" --set address="$address" --set image="$image" \
		--set link="${LINK:-underlay0}" --set fmri="$FMRI" <<SPEC
name: \${var.name}
$source
nics:
  - {name: net, over: "\${var.link}"}
services:
  - fmri: \${var.fmri}
    properties:
      ${PROPERTY:-config/listen_addr}: \${var.address}
SPEC
	sledctl stop --quiet "$name"
	# A sparse zone's root is kept unless it is purged.
	sledctl rm --quiet --purge --yes "$name"
	round=$((round + 1))
done

sledctl gc --quiet
inventory "$work/after"
if ! diff "$work/before" "$work/after"; then
	echo "the host's zones, links or datasets differ from those before" >&2
	exit 1
fi
echo "$rounds rounds: the zones, links and datasets are those before"
