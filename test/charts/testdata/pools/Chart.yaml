apiVersion: v2
name: pools
description: Stands for a team's own chart, which holds NodePools beside the controller.
version: 1.0.0
