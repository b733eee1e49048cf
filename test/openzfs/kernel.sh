#!/usr/bin/env bash
# kernel.sh OUT: unpacks Debian's kernel and ZFS tools under OUT, and builds the OpenZFS modules. Installs nothing.
# Leaves OUT/vmlinuz, OUT/modules/*.ko and OUT/userland.
set -euo pipefail

out=$1
work=$out/work
rm -rf "$out"
mkdir -p "$work"/{apt/lists/partial,apt/archives/partial,debs,tree} "$out"/{modules,userland}

# ZFS is in contrib, so ask the machine's own Debian mirrors for that too, in an apt state of our own.
# shellcheck disable=SC2016
apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main contrib' \
	'Origin: Debian' 'Identifier: Packages' 'Component: main' | sort -u >"$work/apt/sources.list"
if [[ ! -s $work/apt/sources.list ]]; then
	echo "openzfs: apt knows of no Debian mirror; run apt-get update" >&2
	exit 1
fi
touch "$work/apt/status"
apt=(-q -o "Dir::Etc::SourceList=$work/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
	-o "Dir::State=$work/apt" -o "Dir::State::status=$work/apt/status" -o "Dir::Cache=$work/apt"
	-o APT::Architecture=amd64 -o APT::Install-Recommends=false)
apt-get "${apt[@]}" update --error-on=any

# needs PACKAGE PATTERN names the package's dependencies that match.
needs() { apt-cache "${apt[@]}" depends "$1" | sed -n "s/^ *Depends: \($2.*\)/\1/p"; }

headers=$(needs linux-headers-cloud-amd64 linux-headers-)
release=${headers#linux-headers-}
mapfile -t support < <(needs "$headers" 'linux-\(headers\|kbuild\)-')
(cd "$work/debs" && apt-get "${apt[@]}" download zfs-dkms "linux-image-$release" "$headers" "${support[@]}")
apt-get "${apt[@]}" install --download-only --yes zfsutils-linux busybox-static libgcc-s1
for deb in "$work"/debs/*.deb; do dpkg -x "$deb" "$work/tree"; done
for deb in "$work"/apt/archives/*.deb; do dpkg -x "$deb" "$out/userland"; done

src=$work/tree/usr/src
sed -i "s|/usr/src/|$src/|" "$src/$headers/Makefile"
cd "$src"/zfs-*
export KCFLAGS=-g0
./configure --with-config=kernel --disable-dependency-tracking \
	--with-linux="$(echo "$src"/linux-headers-*-common)" --with-linux-obj="$src/$headers"
make -j"$(nproc)"

find module -name '*.ko' -exec cp -t "$out/modules" {} +
cp "$work/tree/boot/vmlinuz-$release" "$out/vmlinuz"
rm -rf "$work"
