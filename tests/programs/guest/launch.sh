# Programs that start under the agent. Each folder has them as built in another way.
for way in $(ls /ways); do
    [ "$way" = musl ] && KIT=/kit-musl
    with_agent "tree-$way" "/ways/$way/tree"
    with_agent "events-$way" --no-heap '--rule=T*' '--rule=Sapp:*' "/ways/$way/events"
    KIT=/kit-gnu
done
with_agent subject /subject
with_agent shell sh -c 'seq 200 | sort -r | awk "{ seen[\$1] = \$1 } END { print NR }"'
