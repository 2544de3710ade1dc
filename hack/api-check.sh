#!/usr/bin/env bash
# Compares the exported Go API of each module with that of a commit, and fails on a change that
# could break a program which imports it. Packages under internal/ and commands are not API.
#
# Usage: hack/api-check.sh APIDIFF COMMIT MODULE...
set -euo pipefail

apidiff=$1 base=$2
shift 2
if ! commit=$(git rev-parse --verify --quiet "$base^{commit}"); then
  echo "Give the commit, tag or branch to compare with: make api-check BASE=v0.1.0" >&2
  exit 2
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/base"
git archive "$commit" | tar -x -C "$scratch/base"

status=0
for module; do
  if [[ ! -f $scratch/base/$module/go.mod ]]; then
    echo "$module: new since $base"
    continue
  fi
  (cd "$scratch/base/$module" && "$apidiff" -m -w "$scratch/old" "$(GOWORK=off go list -m)")
  (cd "$module" && "$apidiff" -m -w "$scratch/new" "$(GOWORK=off go list -m)")
  # apidiff succeeds whatever it finds. It also names each internal package that it passes over.
  if ! changes=$("$apidiff" -m "$scratch/old" "$scratch/new" 2>"$scratch/log"); then
    cat "$scratch/log" >&2
    exit 2
  fi
  echo "$module: ${changes:-no change since $base}"
  [[ $changes != *"Incompatible changes:"* ]] || status=1
done
exit $status
