#!/usr/bin/env bash
# Runs Go tests on OpenZFS, in a QEMU guest with no network, and exits with their status.
#
#   run.sh               the suites that use real ZFS
#   run.sh PKG ARGS...   one package's test binary, such as: run.sh ./zfsx -test.v -test.run Contract
#
# Needs Debian 12 on amd64 with Go, gcc, make, libelf1, cpio and qemu-system-x86. The first run builds the guest's
# kernel modules in .cache/openzfs; delete that folder to get Debian's newest packages.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cd "$here/../.."
cache=$PWD/.cache/openzfs

die() {
	echo "openzfs: $*" >&2
	exit 1
}

# cached NAME INPUT... runs NAME.sh on the cache's folder NAME, unless it has succeeded since the inputs last changed.
cached() {
	local name=$1 stamp
	shift
	stamp=$(cat "$here/$name.sh" "$@" </dev/null | sha256sum)
	[[ -f $cache/$name/stamp && $(<"$cache/$name/stamp") == "$stamp" ]] && return
	echo "openzfs: building the $name; see $cache/$name.log" >&2
	if ! nice "$here/$name.sh" "$cache/$name" >"$cache/$name.log" 2>&1; then
		tail -n 20 "$cache/$name.log" >&2
		die "building the $name failed"
	fi
	echo "$stamp" >"$cache/$name/stamp"
}

# suite PKG ARGS... builds a test binary and adds it to the guest's list of work.
suite() {
	local pkg=$1 binary
	shift
	binary=src/$(realpath --relative-to=. "$pkg")/guest.test
	go test -c -vet=off -o "$guest/$binary" "$pkg"
	[[ -f $guest/$binary ]] || die "$pkg has no tests"
	local words=(suite "$pkg" "/$binary" -test.timeout=30m "$@") quote="'\\''"
	printf "'%s' " "${words[@]//\'/"$quote"}" >>"$guest/suites"
	echo >>"$guest/suites"
}

for tool in go gcc make cpio apt-get qemu-system-x86_64; do
	command -v "$tool" >/dev/null || die "$tool is not installed; the head of $0 lists what it needs"
done

mkdir -p "$cache"
{
	flock 9
	cached kernel
	cached initramfs "$here/init" "$cache/kernel/stamp"
} 9>"$cache/lock"

run=$(mktemp -d)
trap 'rm -rf "$run"' EXIT
guest=$run/guest
mkdir -p "$guest/src"

# Tests read their testdata and the examples from the source tree.
tar -c --anchored --exclude='./.*' --exclude=./bin --exclude=./dist --exclude='*.go' . | tar -x -C "$guest/src"
export CGO_ENABLED=0 GOOS=linux GOARCH=amd64
if (($#)); then
	suite "$@"
else
	suite ./zfsx
	suite ./sim/zfs
	suite ./test/e2e -test.run 'ZFS|LateKey|Zvol' -test.skip Loop
fi
go build -buildvcs=false -o "$guest/testbin/" ./cmd/...

# The kernel unpacks one archive after another.
cp "$cache/initramfs/base.cpio" "$run/initrd"
(cd "$guest" && find . | cpio --quiet -o -H newc -R 0:0) >>"$run/initrd"

# A machine that is itself a guest may have a /dev/kvm that opens but runs nothing, so ask the CPU as well.
accel=(-accel tcg)
if [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
	accel=(-accel kvm "${accel[@]}")
fi

# The serial ports carry the console, the tests' output and their status.
qemu-system-x86_64 "${accel[@]}" -smp "$(nproc)" -m 4G -nodefaults -nic none -display none -no-reboot \
	-kernel "$cache/kernel/vmlinuz" -initrd "$run/initrd" -append 'console=ttyS0 quiet panic=-1 mitigations=off' \
	-serial "file:$run/console" -serial stdio -serial "file:$run/status" </dev/null

if [[ ! -s $run/status ]]; then
	cat "$run/console" >&2
	die "the guest stopped before the tests ended"
fi
exit "$(<"$run/status")"
