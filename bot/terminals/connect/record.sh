# Written by `coordinator connect`. Appends the hook's JSON to its conversation's log, which Coordinator reads.
# Only a connected agent's conversation has a log: the start-up hook makes it.
# With `before-tool` it records nothing, and refuses the tool call if Coordinator has asked that conversation to stop.
# Otherwise it prints nothing and never fails, so it can neither add to a prompt nor refuse one.
exec 2>/dev/null
export LC_ALL=C
umask 077
logs=${0%/*}/hooks
record=$(tr -d '\r\n')
# Inside a JSON string a quote is escaped, so no prompt can match this.
session=$(printf '%s\n' "$record" | grep -ao '"session_id": *"[A-Za-z0-9_-]*"' | head -n 1 | cut -d '"' -f 4)
if [ "$1" = before-tool ]; then
    if [ -f "$logs/$session.stop" ]; then
        why='"This handoff was cancelled. Stop work on it, and end your turn."'
        printf '{%s"hookSpecificOutput":{"hookEventName":"PreToolUse",%s}}\n' \
            "${2:+\"continue\":false,\"stopReason\":$why,}" "\"permissionDecision\":\"deny\",\"permissionDecisionReason\":$why"
    fi
elif [ -f "$logs/$session.jsonl" ]; then
    rm -f "$logs/$session.stop" # the turn that was to stop is over
    printf '%s\n' "$record" >>"$logs/$session.jsonl"
fi
exit 0
