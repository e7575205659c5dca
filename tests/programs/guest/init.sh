#!/bin/busybox sh
# The guest's first process: runs the scripts that /scripts names, and prints what they left in /out.
/bin/busybox mkdir -p /proc /sys /dev /tmp /out
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
export PATH=/bin
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev

KIT=/kit-gnu

# NAME ARGUMENTS...: becomes the collector, so that after `collect ... &` it is $!.
collect() {
    name=$1 && shift
    mkdir -m 700 "/out/$name"
    exec $KIT/forktail-collect "--output=/out/$name" "$@" >"/out/$name.txt" 2>&1
}

record() {
    (collect "$@")
}

with_agent() {
    name=$1 && shift
    record "$name" "--preload=$KIT/forktail-agent.so" "$@"
}

for script in $(cat /scripts); do
    . "/$script.sh"
done
echo RESULTS
tar -cz out | base64
echo END.
reboot -f
