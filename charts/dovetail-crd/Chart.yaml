apiVersion: v2
name: dovetail-crd
description: Dovetail's CustomResourceDefinitions, as a release that Helm can upgrade and never deletes.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
