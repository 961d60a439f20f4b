nnspec: 1
topology: [1, 3]
layers:
  - activation: layer_norm
    neurons:
      - weights: [1]
        threshold: 1.0e+9
      - weights: [2]
        threshold: 1.0e+9
      - weights: [6]
        threshold: 1.0e+9
