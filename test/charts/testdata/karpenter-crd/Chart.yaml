apiVersion: v2
name: karpenter-crd
description: A stand-in that owns CRDs of Karpenter's names, with no schema and nothing to keep them from deletion.
version: 1.8.0
