#!/usr/bin/env bash
# Uses core as a stranger would. A module outside the repository, with no workspace and no
# replace, fetches a tagged core over git, builds a provider, and plans with it.
#
# The git URL is redirected to a local copy of the working tree. Other modules come from the
# usual cache, which keeps the build short; what this run adds to the cache, it removes.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
repo=github.com/dovetail-autoscaler/dovetail
scratch=$(mktemp -d)
# A version that no release has, and that no earlier run has cached.
version=v0.0.0-outside.t$(date +%s)p$$
cache=$(go env GOMODCACHE)

clean_up() {
  local fetched=$cache/$repo/core@$version downloads=$cache/cache/download/$repo/core/@v clone
  [[ ! -d $fetched ]] || chmod -R u+w "$fetched"
  rm -rf "$scratch" "$fetched" "$downloads/$version".* "$downloads/list"
  # Go's own clone holds the invented tag.
  for clone in "$cache"/cache/vcs/*.info; do
    if grep -qsx "git[0-9]*:https://$repo" "$clone"; then rm -rf "${clone%.info}" "${clone%info}"{info,lock}; fi
  done
}
trap clean_up EXIT

echo "Publishing the working tree as core/$version"
export GIT_CONFIG_GLOBAL=/dev/null GIT_ALLOW_PROTOCOL=file
git init --quiet --bare "$scratch/origin.git"
origin() { git -C "$root" --git-dir="$scratch/origin.git" --work-tree="$root" -c user.name=test -c user.email=test@example.com "$@"; }
origin add --all
origin commit --quiet --message "Release $version"
origin tag "core/$version"

export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$scratch/origin.git.insteadOf" GIT_CONFIG_VALUE_0="https://$repo"
export GOPRIVATE=$repo GOWORK=off GOFLAGS="-mod=mod -buildvcs=false"

echo "Starting a provider from a copy of providers/sim, as docs/providers.md says"
cp -R "$root/providers/sim" "$scratch/mycloud"
cd "$scratch/mycloud"
rm go.mod
find . -name '*.go' -exec sed -i.old "s#$repo/providers/sim#example.com/mycloud#" {} +
mkdir planner
cp "$root/core/engine/example_test.go" planner/
go mod init example.com/mycloud
go get "$repo/core@$version"
go build -ldflags='-s -w' -o mycloud ./cmd/dovetail-sim

if ! go version -m mycloud | grep -F "$repo/core" | grep -qF "$version" || grep -q replace go.mod; then
  echo "The provider was not built from core $version alone." >&2
  exit 1
fi

echo "Planning with it"
./mycloud plan -o wide -f - <<'POD' | tee plan.txt
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: web, image: web, resources: {requests: {cpu: 3, memory: 20Gi}}}]}
POD
if ! grep -q 'oak-4 .*leased' plan.txt; then
  echo "The plan should have been one leased oak-4." >&2
  exit 1
fi

echo "Running the conformance suite, and the engine's examples"
go test -ldflags='-s -w' -vet=off . -ginkgo.label-filter=conformance -ginkgo.fail-on-empty
go test -ldflags='-s -w' -vet=off ./planner
