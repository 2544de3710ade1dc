#!/usr/bin/env bash
# Runs the packages' tests in two lanes. Those that can start a cluster run one at a time, and
# mostly wait. The others run meanwhile, at a low priority.
#
# Usage: hack/test.sh PACKAGE...
set -euo pipefail

# Compile on every core first, so that no cluster shares the machine with all of that.
go list -deps -test -export "$@" >/dev/null

clustered=() plain=()
while read -r package imports; do
  if [[ " $imports " == *"/core/testenv "* ]]; then
    clustered+=("${package%.test}")
  else
    plain+=("${package%.test}")
  fi
done < <(go list -test -f '{{if and (eq .Name "main") (not .ForTest)}}{{.ImportPath}} {{join .Deps " "}}{{end}}' "$@" | grep '^[^ ]*\.test ')

run=(go test -p 1 -count 1 -vet=off -timeout 20m)
log=$(mktemp)
trap 'rm -f "$log"' EXIT
nice -n 19 "${run[@]}" "${plain[@]}" >"$log" 2>&1 &
status=0
"${run[@]}" "${clustered[@]}" || status=$?
wait $! || status=$?
cat "$log"
exit $status
