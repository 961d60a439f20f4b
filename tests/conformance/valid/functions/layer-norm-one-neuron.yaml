nnspec: 1
topology: [1, 1]
layers:
  - activation: layer_norm
    neurons:
      - weights: [2]
