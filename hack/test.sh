#!/usr/bin/env bash
# Runs the packages' tests in two lanes. Those that can start a cluster run one at a time, and
# mostly wait. The others run meanwhile, at a low priority. Tests labelled long are left out.
#
# Usage: hack/test.sh PACKAGE...
set -euo pipefail

# go test runs each clustered test binary through this, so that it can link the next meanwhile.
if [[ $1 == --alone ]]; then
  until mkdir "$2/lock" 2>/dev/null; do
    [[ -d $2 ]] || exit 1
    sleep 0.2
  done
  trap 'rmdir "$2/lock"' EXIT
  "${@:3}"
  exit
fi

clustered=() plain=()
while read -r package imports; do
  if [[ " $imports " == *"/core/testenv "* ]]; then
    clustered+=("${package%.test}")
  else
    plain+=("${package%.test}")
  fi
done < <(go list -test -f '{{if and (eq .Name "main") (not .ForTest)}}{{.ImportPath}} {{join .Deps " "}}{{end}}' "$@" | grep '^[^ ]*\.test ')

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
run=(go test -count 1 -vet=off -timeout 30m)
quick='-ginkgo.label-filter=!long'
nice -n 19 "${run[@]}" -p 1 "${plain[@]}" "$quick" >"$scratch/plain.log" 2>&1 &
status=0
"${run[@]}" -p 2 -exec "'$(cd "$(dirname "$0")" && pwd)/test.sh' --alone '$scratch'" "${clustered[@]}" "$quick" || status=$?
wait $! || status=$?
cat "$scratch/plain.log"
exit $status
