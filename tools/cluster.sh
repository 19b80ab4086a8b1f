#!/usr/bin/env bash
# Runs NATS and PostgreSQL on loopback, and the nodes of conf/cluster-*.toml, until Ctrl-C or until one of them ends.
# The servers' data is in a temporary folder, and ends with them.
set -euo pipefail
cd "$(dirname "$0")/.."
export NATS_PORT=${NATS_PORT:-4222}
PATH=$PATH:/usr/sbin
POSTGRES_PORT=${POSTGRES_PORT:-15432}
password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
export POSTGRES_URL=postgresql://molt:$password@127.0.0.1:$POSTGRES_PORT/postgres
started=()

folder=$(mktemp -d -t molt-cluster-XXXXXX)
chmod 711 "$folder" # PostgreSQL may run as another user
mkdir -m 700 "$folder/nats"

# In reverse, so that the nodes can say goodbye.
stop() {
  for ((i = ${#started[@]} - 1; i >= 0; i--)); do
    kill "${started[i]}" 2>/dev/null || true
    wait "${started[i]}" || true
  done
  rm -rf "$folder"
}
trap stop EXIT
trap 'exit 0' INT TERM

# start_server NAME PORT_VARIABLE READY_TEXT COMMAND...
# The server's own log is asked, and not its port, which may be another server's.
start_server() {
  local name=$1 port=$2 ready=$3 log=$folder/$1.log
  shift 3
  touch "$log"
  setsid "$@" 2>"$log" &
  started+=($!)
  until grep -q "$ready" "$log"; do
    if ! kill -0 $! 2>/dev/null; then
      tail -n 5 "$log" >&2
      echo "$name did not start. If port ${!port} is taken, set $port to another." >&2
      exit 1
    fi
    sleep 0.05
  done
}

start_server nats-server NATS_PORT 'Server is ready' \
  nats-server --addr 127.0.0.1 --port "$NATS_PORT" --jetstream --store_dir "$folder/nats"
PGPASSWORD=$password start_server PostgreSQL POSTGRES_PORT 'ready to accept connections' \
  tools/postgres.sh "$folder/postgres" "$POSTGRES_PORT"

for file in conf/cluster-*.toml; do
  setsid build/bin/molt run "$file" &
  started+=($!)
done
cat <<'END'
Ctrl-C stops the cluster. In another terminal, try:
  build/bin/molt ctl --config conf/cluster-1.toml nodes
  build/bin/molt ctl --config conf/cluster-1.toml call counter@game-2 Add '{"amount": 5}'
  build/bin/molt ctl --config conf/cluster-1.toml --node game-2 list
  build/bin/molt ctl --config conf/cluster-1.toml call player/alice Join
END
wait -n
