# Publishes the commit that is tagged vX.Y.Z and core/vX.Y.Z.
#
# The repository variable REGISTRY must be the host of GitHub's own container registry, since the
# job's token is the password. Images go to REGISTRY/OWNER, and charts to REGISTRY/OWNER/charts.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

env:
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          fetch-depth: 0 # for the tags
          persist-credentials: false

      - name: Check the tags against the chart's version
        run: make tag-check TAG="$GITHUB_REF_NAME"

      - name: Check that a registry is named
        run: ': "${REGISTRY:?Set the repository variable REGISTRY to the host of the container registry.}"'

  ci:
    needs: check
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write # the release
      packages: write # the images and charts
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false

      - uses: actions/setup-go@4a3601121dd01d1626a1e23e37211e3254c1c06c # v6.4.0
        with:
          # The newest patch, for its security fixes. The SBOMs say which it was.
          go-version: "1.26"
          check-latest: true
          cache: false # Nothing that another run wrote may get into a release.

      - name: Name the images' place, which must be in lower case
        run: echo "IMAGES=$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"

      - name: Build
        run: make dist IMAGES="$IMAGES"

      # The build is reproducible, so these are the images that dist holds.
      - name: Push the images and charts
        env:
          TOKEN: ${{ github.token }}
          # Helm and make image share one login.
          DOCKER_CONFIG: ${{ runner.temp }}/login
          HELM_REGISTRY_CONFIG: ${{ runner.temp }}/login/config.json
        run: |
          .tools/bin/helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          make image CLOUD=aws REPO="$IMAGES/dovetail"
          make image CLOUD=azure REPO="$IMAGES/dovetail-azure"
          for chart in dist/*.tgz; do
            .tools/bin/helm push "$chart" "oci://$IMAGES/charts"
          done

      # Last, so that no release names an image that is not there.
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --title "$GITHUB_REF_NAME" \
            --notes "See the [changelog]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md). The images are under \`$IMAGES\`, and the charts under \`oci://$IMAGES/charts\`."
