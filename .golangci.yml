version: "2"

run:
  timeout: 15m
  relative-path-mode: cfg

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/dovetail-autoscaler/dovetail]

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forbidigo
    - ginkgolinter
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^core/internal/(aims|binding|budget|buffer|conditions|cordon|cost|devices|disruption|draft|english|explain|exposure|fade|fit|floor|gang|learned|lifecycle|model|move|nodeclaim|offering|outgrown|outlook|packer|packer/simplex|packer/vec|podcheck|podselector|provision|quota|report|resilience|rightsize|roll|scaleup|schedule|sim|sim/kube|sim/story|timing|trend|trim|vector|view|whatif)/[^/]+\.go$
      - linters: [forbidigo, noctx]
        path: _test\.go$
      # Users' roles grant the core Events API only, and their alerts select on its source.
      - linters: [staticcheck]
        text: GetEventRecorderFor is deprecated

  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: the engine has no clock; time is a field of the snapshot
        - pattern: ^(fmt\.Print(f|ln)?|print|println)$
          msg: the engine does no I/O
    ginkgolinter:
      forbid-focus-container: true
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, github.com/dovetail-autoscaler/dovetail/core/internal/plantest, github.com/dovetail-autoscaler/dovetail/core/internal/podtest]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
        - name: context-keys-type
        - name: dot-imports
          arguments:
            - allowed-packages:
                - github.com/onsi/ginkgo/v2
                - github.com/onsi/gomega
                - github.com/onsi/gomega/gstruct
                - github.com/dovetail-autoscaler/dovetail/core/internal/plantest
                - github.com/dovetail-autoscaler/dovetail/core/internal/podtest
        - name: error-return
        - name: errorf
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unreachable-code
        - name: var-declaration

    # Imports run one way:
    #   apis < requirements < cloudprovider < model < the other pure packages < engine
    #        < cluster < controllers, operator, cli < app
    # In a lax rule the longer of the allowed and denied prefixes wins. Tests may import upward.
    depguard:
      rules:
        independent:
          deny:
            - {pkg: sigs.k8s.io/karpenter, desc: Dovetail shares no code with Karpenter}
            - {pkg: github.com/aws/karpenter, desc: Dovetail shares no code with Karpenter}
            - {pkg: github.com/Azure/karpenter, desc: Dovetail shares no code with Karpenter}
            - {pkg: k8s.io/autoscaler, desc: Dovetail shares no code with Cluster Autoscaler}
        core:
          files: ["${config-path}/core/**"]
          deny:
            - {pkg: github.com/aws, desc: core knows no cloud}
            - {pkg: github.com/Azure, desc: core knows no cloud}
            - {pkg: cloud.google.com, desc: core knows no cloud}
            - {pkg: github.com/dovetail-autoscaler/dovetail/providers, desc: core knows no provider}
            - {pkg: github.com/dovetail-autoscaler/dovetail/test, desc: core depends on no other module of ours}
        black-box:
          list-mode: lax
          files: ["${config-path}/test/**"]
          allow: [github.com/dovetail-autoscaler/dovetail/providers/azure/azsim]
          deny:
            - {pkg: github.com/dovetail-autoscaler/dovetail/providers, desc: the simulator and the end-to-end tests know the provider only as a binary}
        pure:
          files:
            - "**/core/internal/{aims,binding,budget,buffer,cordon,cost,devices,disruption,draft,english,explain,exposure,fade,fit,floor,gang,learned,lifecycle,model,move,nodeclaim,offering,outgrown,outlook,packer,packer/simplex,packer/vec,podcheck,podselector,provision,quota,report,resilience,rightsize,roll,scaleup,schedule,sim,sim/kube,sim/story,timing,trend,trim,vector,view,whatif}/*.go"
            - "!$test"
          deny:
            - {pkg: os, desc: the engine does no I/O}
            - {pkg: net, desc: the engine does no I/O}
            - {pkg: io/fs, desc: the engine does no I/O}
            - {pkg: syscall, desc: the engine does no I/O}
            - {pkg: log, desc: the engine has no logger}
            - {pkg: github.com/go-logr, desc: the engine has no logger}
            - {pkg: go.uber.org/zap, desc: the engine has no logger}
            - {pkg: k8s.io/klog, desc: the engine has no logger}
            - {pkg: k8s.io/utils/clock, desc: the engine has no clock}
            - {pkg: k8s.io/client-go, desc: the engine has no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: the engine has no client}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/cli, desc: a pure package imports only pure ones}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/cluster, desc: a pure package imports only pure ones}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/controllers, desc: a pure package imports only pure ones}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/history, desc: a pure package imports only pure ones}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/manifest, desc: a pure package imports only pure ones}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/metrics, desc: a pure package imports only pure ones}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/operator, desc: a pure package imports only pure ones}
        apis:
          files: ["**/core/apis/**", "!$test"]
          list-mode: lax
          deny: &upward [{pkg: github.com/dovetail-autoscaler/dovetail/core, desc: imports run one way}]
          allow:
            - &apis github.com/dovetail-autoscaler/dovetail/core/apis
        requirements:
          files: ["**/core/requirements/**", "**/core/internal/requirements/**", "!$test"]
          list-mode: lax
          deny: *upward
          allow:
            - *apis
            - &requirements github.com/dovetail-autoscaler/dovetail/core/internal/requirements
        cloudprovider:
          files: ["**/core/cloudprovider/*.go", "!$test"]
          list-mode: lax
          deny: *upward
          allow:
            - *apis
            - *requirements
            - &cloudprovider github.com/dovetail-autoscaler/dovetail/core/cloudprovider
        validate:
          files: ["**/core/internal/validate/**", "!$test"]
          list-mode: lax
          deny: *upward
          allow:
            - *apis
            - *cloudprovider
        model:
          files: ["**/core/internal/model/**", "!$test"]
          list-mode: lax
          deny: *upward
          allow:
            - *apis
            - *requirements
            - *cloudprovider
            - github.com/dovetail-autoscaler/dovetail/core/internal/aims
            - github.com/dovetail-autoscaler/dovetail/core/internal/cordon
            - github.com/dovetail-autoscaler/dovetail/core/internal/trend
            - github.com/dovetail-autoscaler/dovetail/core/timescale
            - github.com/dovetail-autoscaler/dovetail/core/internal/validate
            - github.com/dovetail-autoscaler/dovetail/core/internal/model
        packer:
          files: ["**/core/internal/packer/**", "!$test"]
          list-mode: lax
          deny: *upward
          allow:
            - github.com/dovetail-autoscaler/dovetail/core/internal/packer
        engine:
          files: ["**/core/engine/**", "!$test"]
          deny:
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/cluster, desc: the library needs no cluster}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/controllers, desc: imports run one way}
        cluster:
          files: ["**/core/internal/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/controllers, desc: imports run one way}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/operator, desc: imports run one way}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/cli, desc: imports run one way}
        controllers:
          files: ["**/core/internal/controllers/**", "**/core/internal/operator/**", "!$test"]
          deny:
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/cli, desc: the controller does not depend on the commands}
        manifest:
          files: ["**/core/manifest/**", "**/core/internal/manifest/**", "!$test"]
          deny:
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/cluster, desc: reading files needs no cluster}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/controllers, desc: imports run one way}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/operator, desc: imports run one way}
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/internal/cli, desc: imports run one way}
        below-app:
          files: ["**/core/internal/**", "**/core/manifest/**", "**/core/testenv/**", "!$test"]
          deny:
            - {pkg: github.com/dovetail-autoscaler/dovetail/core/app, desc: imports run one way}
