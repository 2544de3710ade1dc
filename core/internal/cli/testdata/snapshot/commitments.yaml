version: 1
commitments: [{name: plan, hourlyCost: 1, discount: 50%}]
