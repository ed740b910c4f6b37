# Sourced. Runs steps beside the main one, and holds back their output so that it is not mixed.

logs=$(mktemp -d)
declare -A running=()

# Takes a name and a command.
start() {
  "${@:2}" >"$logs/$1" 2>&1 &
  running[$1]=$!
}

# Takes a name. Waits for that step, shows its output, and fails if it did.
finish() {
  local status=0
  wait "${running[$1]}" || status=$?
  unset "running[$1]"
  echo "== $1"
  cat "$logs/$1"
  ((status == 0)) || echo "== $1 failed with exit code $status" >&2
  return "$status"
}

# After a failure the other steps run to their end, since an install that is cut short leaves a broken machine.
finish_all() {
  local status=$?
  for name in "${!running[@]}"; do finish "$name" || status=1; done
  rm -r "$logs"
  exit "$status"
}
trap finish_all EXIT
