nnspec: 1
name: 2024-01-31
topology: [2, 2]
inputs: [{name: on}, {name: y}]
classes: [no, yes]
layers:
  - activation: identity
    neurons:
      - weights: [0.5, -1.25]
      - weights: [1.5, 0.75]
