nnspec: 1
topology: [1, 1]
classes: [ham, spam]
cutoff: 2
layers:
  - activation: identity
    neurons:
      - weights: [1.0]
