# Large and blocking calls under each kind of stop.
mkdir -p /dev/pts
mount -t devpts pts /dev/pts
ip link set lo up
(export FORKTAIL_NO_PERF=1 && collect dd --cpu -F 500 -- dd if=/dev/urandom of=/dev/null bs=4M count=16)
record calls-exec --heap -- /calls 500 exec

mkfifo /tmp/go
$KIT/forktail-collect -o /out/calls-scanned --heap -- /calls 1 await \
    </tmp/go >/out/calls-scanned.txt 2>&1 &
collector=$!
exec 3>/tmp/go
until grep -q ready /out/calls-scanned.txt; do sleep 1; done
for round in 1 2; do
    /ask /out/calls-scanned scan $collector >/dev/null
done
exec 3>&-
wait $collector
