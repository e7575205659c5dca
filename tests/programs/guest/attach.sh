# The agent enters a running service. What the service answers goes to NAME-service.txt.
tell() {
    for line in "$@"; do
        echo "$line" >&3
        read -r answer <&4
        echo "$answer" >>"$log"
    done
}

attach_to() {
    log=/out/$1-service.txt
    rm -f /tmp/requests /tmp/answers
    mkfifo /tmp/requests /tmp/answers
    "/$1" </tmp/requests >/tmp/answers 2>>"$log" &
    exec 3>/tmp/requests 4</tmp/answers
    read -r service <&4
    tell threads
    collect "$1" --heap -p "$service" 3>&- 4<&- &
    collector=$!
    /ask "/out/$1" refresh $collector
    tell "leak 1001" "keep 2001" "keep 2002" "hang 2003" "thread 1002"
    /ask "/out/$1" scan $collector >"/out/$1-scan.txt"
    tell drop
    kill -INT $collector
    wait $collector
    tell "leak 1003" children
    exec 3>&- 4<&-
    wait "$service"
    echo "status $?" >>"$log"
}

scan_launched() {
    log=/out/launched-service.txt
    rm -f /tmp/requests /tmp/answers
    mkfifo /tmp/requests /tmp/answers
    $KIT/forktail-collect -o /out/launched --heap -- /service \
        </tmp/requests >/tmp/answers 2>/out/launched.txt &
    collector=$!
    exec 3>/tmp/requests 4</tmp/answers
    read -r service <&4
    tell "leak 1001" "keep 2001" "keep 2002" "hang 2003"
    /ask /out/launched scan $collector >/out/launched-scan.txt
    tell threads "thread 1002" drop
    /ask /out/launched stop $collector >>/out/launched-scan.txt
    tell "leak 1003" children
    exec 3>&- 4<&-
    wait $collector
    echo "status $?" >>"$log"
}

scan_launched
for service in /service*; do
    attach_to "${service#/}"
done
record built-in --heap -- /built-in
/built-in >/out/built-in-alone.txt
