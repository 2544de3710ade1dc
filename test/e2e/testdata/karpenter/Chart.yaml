apiVersion: v2
name: karpenter
description: A stand-in with the names and selector labels of a Karpenter release. It runs nothing.
version: 1.8.0
