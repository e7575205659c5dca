#!/usr/bin/env bash
# Unpacks Debian's kernel, C libraries and busybox for each emulated guest below the given folder.
# The package lists are kept apart from this system's, and nothing is installed.
set -euo pipefail

fetch() (
    local arch=$1 kernel=$2
    shift 2
    [[ -e $arch/done ]] && return
    mkdir -p "$arch/lists/partial" && cd "$arch"
    apt=(-o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o APT::Sandbox::User=root
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o Dir::State::status=/dev/null)
    apt-get -qq "${apt[@]}" update
    # glibc loads libgcc for pthread_exit.
    apt-get -qq "${apt[@]}" download busybox libc6 libgcc-s1 musl "$@"
    for package in ./*.deb; do
        dpkg-deb -x "$package" root && rm "$package"
    done
    if [[ $kernel ]]; then
        apt-get -qq "${apt[@]}" download \
            "$(apt-cache "${apt[@]}" depends "linux-image-$kernel" | awk '/Depends: linux/ {print $2}')"
        # tar stops at the image, which comes long before the modules.
        { dpkg-deb --fsys-tarfile ./*.deb 2>/dev/null || true; } |
            tar -xO --occurrence --wildcards './boot/vmlinuz-*' >vmlinuz
    fi
    rm -rf lists ./*.deb ./*.bin
    touch done
)

mkdir -p "$1" && cd "$1"
fetch armhf armmp libc6-dbg
fetch armel "" libc6-dbg # QEMU has no board for its kernels, so it borrows armhf's
if [[ $(uname -m) == x86_64 ]]; then
    fetch arm64 cloud-arm64
else
    fetch amd64 cloud-amd64
fi
