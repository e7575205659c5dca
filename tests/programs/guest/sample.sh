record cpu --cpu -F 199 -- /busy
(export FORKTAIL_NO_PERF=1 && collect ptrace --cpu -F 500 -- /busy mix)

/busy block &
blocked=$!
collect machine --cpu -F 199 --all &
collector=$!
/ask /out/machine refresh $collector
/busy
kill -INT $collector
wait $collector
record snapshot --snapshot -p $blocked

/busy forever &
record attached-cpu --cpu -F 199 --duration 1.5s -p $!
kill $! $blocked

[ -e /no-way-back ] || return # the rest is about reading ARM code that has no tables
record shell-cpu --cpu -F 199 -- \
    awk 'BEGIN { while (i++ < 20000) s = sprintf("%d %s", i, substr(s, 1, 50)) }'
