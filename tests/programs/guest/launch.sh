# Programs that start under the agent. Each folder has them as built in another way.
for way in $(ls /ways); do
    [ "$way" = musl ] && KIT=/kit-musl
    record "tree-$way" --heap -- "/ways/$way/tree"
    record "events-$way" --trace '*' --trace-stacks 'app:*' -- "/ways/$way/events"
    KIT=/kit-gnu
done
record subject --heap -- /subject
for mode in joined not_joined main_ends living merged; do
    (export LIBRARY=/local.so && record "lives-$mode" --heap -- /lives $mode)
done
for mode in null_call among_threads raised_again_at_once overflow_in_thread asserts; do
    record "crashes-$mode" --heap -- /crashes $mode
done
[ -e /no-way-back ] || return # the rest is about reading ARM code that has no tables
record no-way-back --heap -- /no-way-back
record shell --heap -- sh -c 'seq 200 | sort -r | awk "{ seen[\$1] = \$1 } END { print NR }"'
