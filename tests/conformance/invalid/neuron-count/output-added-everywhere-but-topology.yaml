nnspec: 1
topology: [2, 1]
outputs: [{name: a}, {name: b}]
layers:
  - activation: identity
    neurons:
      - weights: [0.5, -1.25]
      - weights: [1.5, 0.75]
