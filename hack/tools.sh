#!/usr/bin/env bash
# Installs the programs that the Makefile needs into .tools/bin, or DOVETAIL_TOOLS if that is
# set. What is already there is kept. Works with macOS's bash 3.2.
#
# Usage: hack/tools.sh control-plane|helm|golangci-lint|actionlint|controller-gen|govulncheck|apidiff|moto
set -euo pipefail

readonly kubernetes_version=1.34.3
readonly etcd_version=3.6.4 # the release download; conda-forge's may be older
readonly golangci_lint_version=2.12.2
readonly actionlint_version=1.7.12
readonly helm_version=4.2.0
readonly moto_version=5
readonly controller_gen_version=0.23.0
readonly govulncheck_version=1.10.0
readonly apidiff_version=0.0.0-20261121134650-e1094eeca1b5

readonly kubernetes_url=${KUBERNETES_RELEASE_URL:-https://dl.k8s.io/release}
readonly etcd_url=${ETCD_RELEASE_URL:-https://github.com/etcd-io/etcd/releases/download}

readonly -a kubernetes_programs=(kube-apiserver kube-scheduler kube-controller-manager kubectl)
readonly -a control_plane=(etcd "${kubernetes_programs[@]}")

bin=${DOVETAIL_TOOLS:-$(dirname "$0")/../.tools/bin}
mkdir -p "$bin"
bin=$(cd "$bin" && pwd -P)

say() { printf '%s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null; }

# installed PROGRAM...
installed() {
  local program
  for program; do [[ -x $bin/$program ]] || return 1; done
}

# link_from_path PROGRAM... links the user's own copies, if all are there.
link_from_path() {
  local program
  for program; do has "$program" || return 1; done
  for program; do installed "$program" || ln -sf "$(command -v "$program")" "$bin/$program" || return 1; done
}

# from_conda ENVIRONMENT "PACKAGE..." PROGRAM...
from_conda() {
  local prefix=$bin/.conda/$1 conda program
  local -a packages
  read -ra packages <<<"$2"
  shift 2
  for conda in micromamba mamba conda; do
    has "$conda" || continue
    say "Installing ${packages[*]} from conda-forge with $conda"
    rm -rf "$prefix"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2 || continue
    for program; do ln -sf "$prefix/bin/$program" "$bin/$program" || return 1; done
    installed "$@" && return
  done
  return 1
}

# fetch URL FILE
fetch() {
  curl --fail --silent --show-error --location --retry 2 --connect-timeout 20 --output "$2" "$1" && return
  say "Could not download $1"
  return 1
}

# verify FILE SHA256 ends the script on a mismatch: other advice would only hide it.
verify() {
  local actual
  if has sha256sum; then actual=$(sha256sum <"$1"); else actual=$(shasum -a 256 <"$1"); fi
  actual=${actual%% *}
  [[ -n $2 && $actual == "$2" ]] && return
  say "${1##*/} does not match its published checksum (published: ${2:-none}, downloaded: $actual). Nothing was installed."
  exit 1
}

from_releases() {
  local arch program url
  if [[ $(uname -s) != Linux ]]; then
    say "Kubernetes publishes its servers for Linux only, and this is $(uname -s)."
    return 1
  fi
  case $(uname -m) in
    x86_64) arch=amd64 ;;
    aarch64 | arm64) arch=arm64 ;;
    *) arch=$(uname -m) ;;
  esac
  if ! has curl; then
    say "The release downloads need curl."
    return 1
  fi
  say "Downloading Kubernetes $kubernetes_version and etcd $etcd_version"
  staging=$(mktemp -d "$bin/.download.XXXXXX") || return 1
  trap 'rm -rf "$staging"' EXIT

  for program in "${kubernetes_programs[@]}"; do
    url=$kubernetes_url/v$kubernetes_version/bin/linux/$arch/$program
    fetch "$url.sha256" "$staging/sums" && fetch "$url" "$staging/$program" || return 1
    verify "$staging/$program" "$(awk '{ print $1 }' "$staging/sums")"
  done

  local etcd=etcd-v$etcd_version-linux-$arch
  url=$etcd_url/v$etcd_version
  fetch "$url/SHA256SUMS" "$staging/sums" && fetch "$url/$etcd.tar.gz" "$staging/$etcd.tar.gz" || return 1
  verify "$staging/$etcd.tar.gz" "$(awk -v file="$etcd.tar.gz" '$2 == file { print $1 }' "$staging/sums")"
  tar -xzOf "$staging/$etcd.tar.gz" "$etcd/etcd" >"$staging/etcd" || return 1

  for program in "${control_plane[@]}"; do
    chmod +x "$staging/$program" && mv -f "$staging/$program" "$bin/$program" || return 1
  done
}

# from_go PACKAGE@VERSION
from_go() {
  say "Building $1"
  GOBIN=$bin GOWORK=off go install "$1"
}

# pinned PACKAGE VERSION builds the program, unless that very version is there.
pinned() {
  [[ $(go version -m "$bin/${1##*/}" 2>/dev/null) == *$'\t'"$2"$'\t'* ]] || from_go "$1@$2"
}

case ${1:-} in
  control-plane)
    installed "${control_plane[@]}" && exit
    link_from_path "${control_plane[@]}" && exit
    minor=${kubernetes_version%.*}
    from_conda control-plane "kubernetes-server=$minor kubernetes-client=$minor etcd" "${control_plane[@]}" && exit
    from_releases && exit
    say "
Could not get a Kubernetes control plane. Do one of these, then run make again:
  - Install micromamba (on macOS: brew install micromamba), mamba or conda.
  - Put these programs on PATH or in $bin:
    ${control_plane[*]}
  - On Linux, point KUBERNETES_RELEASE_URL and ETCD_RELEASE_URL at mirrors that you can reach."
    exit 1
    ;;
  helm)
    installed helm ||
      from_conda helm "kubernetes-helm=$helm_version" helm ||
      from_go "helm.sh/helm/v4/cmd/helm@v$helm_version"
    ;;
  golangci-lint)
    installed golangci-lint ||
      from_conda golangci-lint "golangci-lint=$golangci_lint_version" golangci-lint ||
      from_go "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint_version"
    ;;
  actionlint)
    installed actionlint ||
      from_conda actionlint "actionlint=$actionlint_version" actionlint ||
      from_go "github.com/rhysd/actionlint/cmd/actionlint@v$actionlint_version"
    ;;
  controller-gen)
    # The version is written into the CRDs, so no other will do.
    [[ $("$bin/controller-gen" --version 2>/dev/null) == *"v$controller_gen_version" ]] ||
      from_go "sigs.k8s.io/controller-tools/cmd/controller-gen@v$controller_gen_version"
    ;;
  govulncheck) pinned golang.org/x/vuln/cmd/govulncheck "v$govulncheck_version" ;;
  apidiff) pinned golang.org/x/exp/cmd/apidiff "v$apidiff_version" ;;
  moto)
    installed moto_server || from_conda moto "moto=$moto_version" moto_server ||
      say "moto could not be installed with micromamba, mamba or conda, so the tests against it will be skipped."
    ;;
  *)
    say "Usage: $0 control-plane|helm|golangci-lint|actionlint|controller-gen|govulncheck|apidiff|moto"
    exit 2
    ;;
esac
