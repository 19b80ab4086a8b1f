#!/usr/bin/env bash
# Runs a loopback NATS server and the nodes of conf/cluster-*.toml, until Ctrl-C or until one of them ends.
set -euo pipefail
cd "$(dirname "$0")/.."
export NATS_PORT=${NATS_PORT:-4222}
PATH=$PATH:/usr/sbin
store=conf/run-nats
started=()

# In reverse, so that the nodes can say goodbye.
stop() {
  for ((i = ${#started[@]} - 1; i >= 0; i--)); do
    kill "${started[i]}" 2>/dev/null || true
    wait "${started[i]}" || true
  done
}
trap stop EXIT
trap 'exit 0' INT TERM

# The server's own log is asked, and not its port, which may be another server's.
mkdir -p $store
log=$(mktemp $store/log.XXXXXX)
setsid nats-server --addr 127.0.0.1 --port "$NATS_PORT" --jetstream --store_dir $store 2>"$log" &
started+=($!)
until grep -q 'Server is ready' "$log"; do
  if ! kill -0 $! 2>/dev/null; then
    tail -n 1 "$log" >&2
    echo "nats-server did not start. If port $NATS_PORT is taken, set NATS_PORT to another." >&2
    exit 1
  fi
  sleep 0.05
done
mv "$log" $store/log

for file in conf/cluster-*.toml; do
  setsid build/bin/molt run "$file" &
  started+=($!)
done
cat <<'END'
Ctrl-C stops the cluster. In another terminal, try:
  build/bin/molt ctl --config conf/cluster-1.toml nodes
  build/bin/molt ctl --config conf/cluster-1.toml call counter@game-2 Add '{"amount": 5}'
  build/bin/molt ctl --config conf/cluster-1.toml --node game-2 list
END
wait -n
