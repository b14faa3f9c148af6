# Written by `coordinator connect`. Appends the hook's JSON to its conversation's log, which Coordinator reads.
# Only a connected agent's conversation has a log: the start-up hook makes it.
# It prints nothing and never fails, so it can neither add to a prompt nor refuse one.
exec >/dev/null 2>&1
export LC_ALL=C
umask 077
logs=$(dirname "$0")/hooks
record=$(tr -d '\r\n')
# Inside a JSON string a quote is escaped, so no prompt can match this.
session=$(printf '%s\n' "$record" | grep -ao '"session_id": *"[A-Za-z0-9_-]*"' | head -n 1 | cut -d '"' -f 4)
if [ -f "$logs/$session.jsonl" ]; then
    printf '%s\n' "$record" >>"$logs/$session.jsonl"
fi
exit 0
