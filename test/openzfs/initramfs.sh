#!/usr/bin/env bash
# initramfs.sh OUT: packs init, busybox, and the ZFS tools and modules that kernel.sh left beside OUT, as OUT/base.cpio.
set -euo pipefail

out=$1
kernel=$out/../kernel
userland=$kernel/userland
root=$out/root
rm -rf "$out"
mkdir -p "$root"/{bin,sbin,lib,lib64,usr/bin,usr/sbin,dev,proc,sys,tmp,etc,root}

cp "$(dirname "$0")/init" "$root"
cp -r "$kernel/modules" "$root"
cp "$userland/bin/busybox" "$root/bin"
cp "$userland"/sbin/{zfs,zpool} "$root/sbin"
echo 'root:x:0:0:root:/root:/bin/sh' >"$root/etc/passwd"
echo 'root:x:0:' >"$root/etc/group"

libs=$userland/lib/x86_64-linux-gnu
cp "$libs/ld-linux-x86-64.so.2" "$root/lib64"
cp "$libs/libgcc_s.so.1" "$root/lib" # glibc opens it only when a thread is cancelled
for tool in zfs zpool; do
	"$libs/ld-linux-x86-64.so.2" --library-path "$libs:$userland/usr/lib/x86_64-linux-gnu" --list "$root/sbin/$tool" |
		sed -n 's/^\tlib.* => \(.*\) (0x.*/\1/p' | xargs -d '\n' cp -t "$root/lib"
done

(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$out/base.cpio"
rm -rf "$root"
