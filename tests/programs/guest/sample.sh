record cpu --cpu --frequency=199 /busy
record ptrace --cpu --no-perf --frequency=500 /busy mix
record shell-cpu --cpu --frequency=199 awk 'BEGIN { while (i++ < 20000) s = sprintf("%d %s", i, substr(s, 1, 50)) }'

/busy block &
blocked=$!
collect machine --cpu --frequency=199 --all &
collector=$!
/ask /out/machine refresh
/busy
kill -INT $collector
wait $collector
record snapshot --snapshot --pid=$blocked

/busy forever &
record attached-cpu --cpu --frequency=199 --duration=1.5 --pid=$!
kill $! $blocked
