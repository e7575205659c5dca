#!/bin/busybox sh
# The guest's first process: runs the scripts that /scripts names, and prints what they left in /out.
/bin/busybox mkdir -p /proc /sys /dev /tmp /out
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
export PATH=/bin
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
# Emulated interrupts are slow, and the guest's kernel would lower the highest -F for that.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent

KIT=/kit-gnu

# NAME ARGUMENTS...: becomes the collector, so that after `collect ... &` it is $!.
collect() {
    name=$1 && shift
    exec $KIT/forktail-collect -o "/out/$name" "$@" >"/out/$name.txt" 2>&1
}

record() {
    (collect "$@")
}

for script in $(cat /scripts); do
    . "/$script.sh"
done
dmesg -n 1
echo RESULTS
tar -cz out 2>/dev/null | base64
echo END.
reboot -f
